import pytest

from experiments.spec import SpecError, parse

UP = """val_accuracy acc valAcc valacc top1 top_5_accuracy acc1 F1 val_f1_score macro-f1 AUC roc_auc
eval-aucpr mAP metrics/mAP50-95(B) bbox/AP50 val_dice mIoU rollout/ep_rew_mean episode_reward
episodic_return BLEU eval_rougeL exact_match r2 val_corr psnr ndcg@10 recall@5 precision
neg_log_loss test_neg_mean_squared_error log_likelihood Losses/accuracy explained_variance"""
DOWN = """loss val_loss Loss/val dice_loss loss_iou reward_loss top1_error error_rate perplexity ppl
eval_wer CER val_mae rmse validation_0-mlogloss valid_1_l2 fid nll negative_log_likelihood
sparse_categorical_crossentropy MEAN_SQUARE_ERROR epoch_time latency_ms result"""
UNCLEAR = """score val_score metric y lr entropy reward_std loss_scale accuracy_drop loss_reduction
one_minus_accuracy neg_accuracy neg_loss samples mapping terms 损失"""


def objective(**keys):
    return parse({"name": "a", "cluster": "b", "command": "c", "objective": keys}).objective


@pytest.mark.parametrize(("names", "goal"), [(UP, "max"), (DOWN, "min")], ids=["up", "down"])
def test_the_direction_comes_from_the_name(names, goal):
    assert [name for name in names.split() if objective(metric=name).goal != goal] == []


@pytest.mark.parametrize("name", UNCLEAR.split())
def test_a_name_that_does_not_tell_needs_a_goal(name):
    with pytest.raises(SpecError, match=r"objective\.goal: is required.*min or max"):
        objective(metric=name)
    assert objective(metric=name, goal="max").goal == "max"


@pytest.mark.parametrize(
    "keys", [{"metric": "acc"}, {"metric": "acc", "goal": "min"}, {"metric": "y", "goal": "min"}]
)
def test_written_without_defaults_it_keeps_a_goal_that_the_name_does_not_give(keys):
    assert objective(**keys).model_dump(exclude_defaults=True) == keys
