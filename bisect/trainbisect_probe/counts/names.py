"""The names of the counts. The tool imports them too."""

OPERATORS = "operators"
FLOPS = "flop_count"
FLOPS_BY_DTYPE = {"float32": "flop_count_fp32", "float16": "flop_count_fp16", "bfloat16": "flop_count_bf16"}
BYTES_MOVED = "bytes_moved"
HOST_READS = "host_reads"
MASKED_ATTENTION = "masked_attention_calls"
COLLECTIVES = "collectives"
PEAK_ALLOCATED = "peak_allocated_bytes"
GPU_MEMORY = "estimated_gpu_memory_bytes"
GRAPH_BREAKS = "graph_breaks"

OF_A_STEP = (
    FLOPS,
    *FLOPS_BY_DTYPE.values(),
    MASKED_ATTENTION,
    HOST_READS,
    COLLECTIVES,
    PEAK_ALLOCATED,
    BYTES_MOVED,
    OPERATORS,
)
