"""Records a model's first passes, for `explain`."""
