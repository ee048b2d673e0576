"""Follows a training loop. A feed turns the loop into step events, and clocks, losses and limits listen to those."""
