"""The packages that loops are tested with."""

from tests.end_to_end.users_scripts.training import RELEASE

# The environment in which other tests run a Trainer. It has accelerate and tqdm.
USUAL = (f"transformers[torch]=={RELEASE}", "torch==2.5.1")
# For a repository of this day these give torch 2.1, which starts in two thirds of the time that 2.5 takes.
TORCH_ALONE, TORCH_ALONE_DAY = ("torch", "numpy", "setuptools"), "2023-12-01"
LIGHTNING = ("lightning==2.4.0", "torch==2.5.1")
OLDEST = ("accelerate==0.25.0", "numpy<2", "torch==2.1.2")
NEWEST = ("accelerate==1.12.0", "lightning==2.6.0", "transformers==4.57.6", "torch==2.13.0")


def flags(requirements):
    return tuple(word for each in requirements for word in ("--with", each))
