"""Says in plain words what each series measures."""

import re
from collections.abc import Mapping
from dataclasses import replace

from trainbisect.values.results import ResultSet
from trainbisect.values.series import BenchmarkText, MetricText, Series

# By the word that begins a function's name in an asv suite.
_OF_ASV = {
    "time": ("The time of {}", "How long one call takes."),
    "timeraw": ("The time of {}", "How long it takes in a new interpreter."),
    "mem": ("The size of {}", "The memory of the object that it returns."),
    "peakmem": ("The peak memory of {}", "The most memory that the process holds, with its setup."),
}
# The metrics that the tool itself takes, or that most trainings print. A benchmark's own words come first.
_COMMON = {
    "samples_per_second": ("Training speed", "Samples trained in a second, after the warm-up."),
    "tokens_per_second": ("Training speed in tokens", "Tokens trained in a second, after the warm-up."),
    "step_seconds": ("The time of a step", "How long one training step takes, after the warm-up."),
    "wall_seconds": ("The time of a run", "How long the whole process takes, with its start."),
    "loss": ("The loss", "How wrong the model's predictions are."),
    "train_loss": ("The training loss", "The mean loss that the training reports."),
    "eval_loss": ("The evaluation loss", "The trained model's loss on data that it was not trained on."),
    "perplexity": ("Perplexity", "The exponential of the evaluation loss."),
    "matmul_bits": ("The width of matrix products", "The bits of the dtype that does most of the multiplying."),
    "compilations": ("The number of compilations", "Graphs that are compiled during training."),
    "peak_memory_bytes": ("Process memory", "The most main memory that the run holds, with its libraries."),
    "peak_gpu_memory_bytes": ("GPU memory", "The most GPU memory that tensors hold during training."),
    "estimated_gpu_memory_bytes": ("Estimated GPU memory", "The most that tensors would hold on the GPU at once."),
    "peak_allocated_bytes": ("The memory of a step", "The peak size of the tensors that one step makes."),
    "bytes_moved": ("Memory traffic", "The bytes that one step's operators read and write."),
    "operators": ("The number of operator calls", "Calls of torch's operators in one step. Most launch a kernel."),
    "host_reads": ("The number of waits for the GPU", "How often one step reads a value back, which stalls a GPU."),
    "collectives": ("The number of exchanges between ranks", "All-gathers and their like in one step."),
    "masked_attention_calls": ("Attention without the flash kernel", "Calls in one step that rule out that kernel."),
    "graph_breaks": ("The number of graph breaks", "Places where torch.compile splits one forward pass."),
    "flop_count": ("Arithmetic", "Floating-point operations in one step's matrix products and attention."),
    **{
        f"flop_count_{dtype}": (f"Arithmetic in {dtype}", f"Those of one step's operations that are done in {dtype}.")
        for dtype in ("fp32", "fp16", "bf16")
    },
}


def described(series: Series, results: ResultSet, texts: Mapping[str, BenchmarkText]) -> Series:
    """`texts` are what the benchmarks declare, by their names for --bench."""
    name = series.metric.name
    declared = texts.get(series.bench, BenchmarkText()) if series.takes_bench else BenchmarkText()
    own = declared.metrics.get(name, MetricText())
    kind, _, function = series.benchmark.rpartition(".")[2].partition("_")
    if kind in _OF_ASV:
        title, description = _OF_ASV[kind][0].format(function), _OF_ASV[kind][1]
    else:
        title, description = _COMMON.get(name, (name, "A number that the benchmark reports."))
    benchmark = results.benchmarks.get(series.benchmark)
    description = f"{_docstring(benchmark.code if benchmark else None)} {description}".strip()
    text = replace(own, title=own.title or title, description=own.description or description)
    return replace(series, text=text, about=declared.description)


def _docstring(code: str | None) -> str:
    """Its first line. asv stores the benchmark's function first, and then its setup."""
    match = re.search(r'''def (\w+)\([^)]*\):\s*(?:"""\s*([^"\n]+))?''', code or "")
    return f"{match[2].strip().rstrip('.')}." if match and match[2] else ""
