"""What the probe reports of one rank's training."""


def reported(steps=(1,), **fields):
    """Each update takes a second and has no batch, unless `fields` say otherwise."""
    table = {"steps": list(steps), "seconds": [1.0] * len(steps), "loaded": [[0, 0]] * len(steps), "declared": 0}
    rest = {"losses": [], "logs": [], "loss_scale": 1.0, "fp16": False, "stopped": False}
    return {"kind": "loop", "rank": 0, "world": 1, **table, **rest, **fields}
