"""From a target's flags to a benchmark of the suite, and to the environment that it needs."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from trainbisect.driver.target import Target
from trainbisect.environments.needs import Needs
from trainbisect.environments.pool import Recipe
from trainbisect.measure.benchmark import Benchmark
from trainbisect.measure.suite import declaration
from trainbisect.values.revision import Project


class _NeedsWithoutExtras(Needs):
    """For a benchmark that chooses its own framework.

    A revision's torch extra can cap torch at the version of its day, which is another download and may lack fp16.
    """

    def including(self, project: Project, extras: Iterable[str] = ()) -> Needs:
        return super().including(project)


def benchmark_for(target: Target, metrics: Sequence[str] = ()) -> Benchmark:
    declared = declaration(str(target.bench))
    return Benchmark(
        declared,
        device=target.device or declared.devices[0],
        precision=target.precision or declared.precisions[0],
        size=target.size or declared.sizes[0],
        model=next(iter(declared.models), None) if target.model is None else target.model,
        data=target.data and target.data.resolve(),
        max_steps=target.max_steps,
        wanted=tuple(metrics),
        runtime=target.runtime,
    )


def benchmark_recipe(benchmark: Benchmark, users: Recipe) -> Recipe:
    """What the user asked of the environment, with what the benchmark adds."""
    declared = benchmark.declaration
    # CPU and CUDA share PyPI's one build of torch.
    device = benchmark.device if benchmark.device.startswith("xla") else "cpu"
    kind = Needs if declared.extras else _NeedsWithoutExtras
    needs = kind((*users.needs.requirements, *benchmark.requirements), device=device)
    return replace(users, needs=needs, extras=declared.extras, not_before=max(users.not_before, benchmark.not_before))
