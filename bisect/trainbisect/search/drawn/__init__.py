"""What every verdict rests on: runs for which a coin chose between two revisions, and bets on how it fell.

If the two revisions behave alike, a run's value says nothing about the coin, whatever the machine does. Then any bet on
the coin is fair, and a fair game multiplies its stake by N at most once in N tries, however long it is played (Ville's
inequality). So a model may place the bets: a poor one makes the proof slow, and never wrong.
"""
