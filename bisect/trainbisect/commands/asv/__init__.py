"""What stock asv's commands measure and judge with."""
