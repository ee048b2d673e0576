import pytest

from trainbisect.values.metric import Direction, is_speed, metric_from_name

HIGHER = """
img/s, tok/s, GB/s, samples/sec, tokens/second, images/min, tokens/s/GPU, it/s, img_s, samples per second, imgPerSec,
train_samples_per_second, tokens_per_second_per_gpu, throughput per GPU (TFLOP/s/GPU), throughput(tps), tps, mfu,
memory_bandwidth, bytes_per_second, speedup, loss_scale, loss scale, accuracy, Acc@1, val_acc, eval_f1, rougeL, mAP,
val_map, mAP@0.5, mAP50-95, bbox_mAP, iou, mIoU, exact_match, EM, score, test_score, f1_score, bert_score, reward,
rewards/accuracies, pass@1, recall@10, time_series_accuracy, ms_ssim, accuracy_at_best_loss, image_to_text_recall,
top-1-acc, 1-shot accuracy, time/fps
"""
LOWER = """
loss, train_loss_step, lm loss, reward_model_loss, loss/reward_model, loss_iou, dice_loss, brier_score, fid_score,
time_to_accuracy, time_to_first_token, end_to_end_latency, mse, eval_rmse, mae, nll, negative_log_likelihood, val_bpb,
valid ppl, top1_err, error_rate, number of errors, ms/batch, s/it, sec/step, seconds_per_sample, time/step, step_s,
eval/seconds, time/sec, len_call_us, speed_ms, accuracy_time, elapsed time per iteration (ms), warmup_seconds,
Mean time of one take() call, peak_rss_growth_mb, Peak memory (MB), train_mem_gpu_alloc_delta, loss/min, nonfinite,
mixed_matmuls, compilations, weight_update_time, time per interval, weighted_loss
"""
UNKNOWN = """
call, lr, grad_norm, epoch, grad_acc, acc_steps, gradient_accumulation_steps, loss_weight, time_limit, target_accuracy,
mixed_precision, anomaly_score, z_score, device_map, map_size, reward_std, loss_ratio, accuracy_drop, loss_diff,
delta_acc, neg_loss, free_memory, memory_utilization, time_saved, time remaining, errors/s, steps_to_accuracy,
error_recall, top1, kl, Normed ED, total_flos, us_sales, neg_mean_squared_error, test_neg_log_loss, 1-acc, val_1-IoU,
mean_survival_time, rewards/rejected, time/total_timesteps, time/iterations
"""


@pytest.mark.parametrize(
    ("names", "direction"),
    [(HIGHER, Direction.HIGHER_IS_BETTER), (LOWER, Direction.LOWER_IS_BETTER), (UNKNOWN, Direction.UNKNOWN)],
    ids=["higher", "lower", "unknown"],
)
def test_a_name_gives_a_direction_only_where_it_is_sure(names, direction):
    metrics = [metric_from_name(name.strip()) for name in names.split(",")]
    assert [(each.name, each.direction_reason) for each in metrics if each.direction is not direction] == []


@pytest.mark.parametrize(
    ("name", "unit", "direction", "reason"),
    [
        ("lookup", "ms", "lower", "its unit is a time"),
        ("speed", "s/it", "lower", "its unit is a time"),
        ("accuracy check", "seconds", "lower", "its unit is a time"),
        ("time", "img/s", "higher", "its unit is a rate"),
        ("memory", "GB/s", "higher", "its unit is a rate"),
        ("matmul", "GFLOPS", "higher", "its unit is a rate"),
        ("peak", "GiB", "lower", "its unit is a size in bytes"),
        ("tok/s", "", "higher", "its name is that of a rate"),
        ("reward_model_loss", "", "lower", 'its name has "loss"'),
        ("accuracy", "%", "higher", 'its name has "accuracy"'),
        ("model", "GFLOPs", "unknown", "neither its name nor its unit tells"),
        ("free", "GB", "unknown", '"free" leaves open which way is better'),
        ("eta", "s", "unknown", '"eta" leaves open which way is better'),
        ("timeout", "s", "unknown", "its name is that of a setting"),
        ("error_recall", "", "unknown", 'its name has both "error" and "recall"'),
    ],
)
def test_a_unit_decides_before_a_name_and_the_reason_is_kept(name, unit, direction, reason):
    metric = metric_from_name(name, unit)
    assert (metric.direction.value, metric.direction_reason, metric.unit) == (direction, reason, unit)


@pytest.mark.parametrize(
    ("name", "unit"), [("samples_per_second", ""), ("stepTime", ""), ("memcpy_seconds", ""), ("copy", "GB/s")]
)
def test_times_and_rates_are_speeds_and_noisy(name, unit):
    assert is_speed(name, unit)
    assert metric_from_name(name, unit).noisy


@pytest.mark.parametrize("name", ["loss", "peak_memory_bytes", "step_time_rss_mb"])
def test_losses_and_memory_are_not_speeds(name):
    assert not is_speed(name)
