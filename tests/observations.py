"""One property of each metric, for a Measurement or for what a reader of logs gives."""


def values_of(run):
    return {name: each.value for name, each in run.metrics.items()}


def units_of(run):
    return {name: each.unit for name, each in run.metrics.items() if each.unit}


def judged_values(run):
    return {name: each.value for name, each in run.metrics.items() if not each.by_name_only}


def second_names(run):
    return {name: each.whole_name for name, each in run.metrics.items() if each.by_name_only and each.whole_name}


def sums(printed):
    """How many finite values each name had, and their sum."""
    return {name: (series.count, series.total) for name, series in printed.series.items()}
