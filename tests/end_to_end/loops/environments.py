"""The packages that loops are tested with."""

from tests.end_to_end.users_scripts.training import RELEASE

# The environment in which other tests run a Trainer. It has accelerate and tqdm.
USUAL = (f"transformers[torch]=={RELEASE}", "torch==2.5.1")
LIGHTNING = ("lightning==2.4.0", "torch==2.5.1")
OLDEST = ("accelerate==0.25.0", "numpy<2", "torch==2.1.2")
NEWEST = ("accelerate==1.12.0", "lightning==2.6.0", "transformers==4.57.6", "torch==2.13.0")


def flags(requirements):
    return tuple(word for each in requirements for word in ("--with", each))
