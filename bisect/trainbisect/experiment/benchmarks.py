"""From a target's flags to a benchmark of the suite, and to the environment that it needs."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from trainbisect.environments.pool import EnvironmentSpec
from trainbisect.environments.requirements import Requirements
from trainbisect.values.options import Target
from trainbisect.values.revision import Project
from trainbisect.workloads.benchmarks.benchmark import Benchmark
from trainbisect.workloads.benchmarks.spec import load_spec


class _RequirementsWithoutExtras(Requirements):
    """For a benchmark that chooses its own framework.

    A revision's torch extra can cap torch at the version of its day, which is another download and may lack fp16.
    """

    def including(self, project: Project, extras: Iterable[str] = ()) -> Requirements:
        return super().including(project)


def benchmark_for(target: Target, metrics: Sequence[str] = ()) -> Benchmark:
    declared = load_spec(str(target.bench))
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


def benchmark_recipe(benchmark: Benchmark, users: EnvironmentSpec) -> EnvironmentSpec:
    """What the user asked of the environment, with what the benchmark adds."""
    declared = benchmark.declaration
    # CPU and CUDA share PyPI's one build of torch.
    device = benchmark.device if benchmark.device.startswith("xla") else "cpu"
    kind = Requirements if declared.extras else _RequirementsWithoutExtras
    needs = kind((*users.needs.requirements, *benchmark.requirements), device=device)
    return replace(users, needs=needs, extras=declared.extras, not_before=max(users.not_before, benchmark.not_before))
