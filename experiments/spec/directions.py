"""Whether more or less of a metric is better, as far as its name tells."""

import re
from functools import lru_cache
from typing import Literal

from experiments.readers import tag_aliases

Goal = Literal["min", "max"]

RESULT = "result"  # the number in a `result:` line

# In the order in which they are preferred as an objective. The first that a name holds decides
# its direction, so dice_loss and top1_error go down.
_MEASURES: tuple[tuple[Goal, str], ...] = (
    ("min", "loss"),
    ("min", "[a-z]+loss|loss[a-z]|nll|cross_?entropy|xent|bce|cost"),
    ("min", "m?error|errors|err|perplexity|ppl|bpc|bpb|wer|cer|eer|ter|fpr|fnr|misclassification"),
    ("min", "r?msl?e|mae|s?mape|fid|lpips|ece|brier|hausdorff|hd95|regret|deviance"),
    ("max", "accuracy|acc"),
    ("max", "(?:roc|pr)?auc(?:pr|roc)?|auroc|aupr|auprc|f1|fscore|f_(?:score|measure|beta)|fbeta"),
    ("max", "m?ap|m?io_?u|m?dice|dsc|jaccard|bleu|sacrebleu|rouge[a-z]*|meteor|chrf|cider"),
    ("max", "rewards?|rew|returns?|r2|r_?squared|explained_variance|psnr|ssim|m?ndcg|mrr|elbo"),
    ("max", "corr|correlation|pearsonr?|spearmanr?|pcc|scc|mcc|kappa|exact_match|em|top_?[0-9k]+"),
    ("max", "precision|prec|recall|sensitivity|specificity|(?:hit|win|success)_rate|hits"),
    ("max", "(?:log_?)?likelihood|loglik"),
    ("min", "l[12]|kld?"),  # last, as these also name the strength of a regulariser
)
_PATTERNS = [(goal, re.compile(f"_(?:{words})[0-9]*_")) for goal, words in _MEASURES]
# With one of these words it is a statistic or a setting: reward_std, loss_scale, accuracy_drop.
_QUALIFIERS = re.compile(
    "_(?:std|stdev|stddev|stderr|var|(?<!explained_)variance|scale|scaler|scaling|weights?|coeff?"
    "|lambda|grad|norm|penalty|threshold|drop|gap|diff|difference|delta|change|gain|reduction"
    "|improvement|decrease|increase|minus|inverse|inv|count|num|size|code|patience|mixed)_"
)
_NEGATED = re.compile("_(?:neg|negative)_")
# These have a clear direction, but do not measure a model's quality.
_COSTS: tuple[tuple[Goal, re.Pattern[str]], ...] = (
    ("max", re.compile("_throughput_")),
    ("min", re.compile("_(?:time|runtime|latency|duration)_")),
)


def direction(metric: str) -> Goal | None:
    if metric == RESULT:
        return "min"
    if found := measure(metric):
        return found[1]
    text = _normalized(metric)
    if _QUALIFIERS.search(text) or _NEGATED.search(text):
        return None
    return next((goal for goal, pattern in _COSTS if pattern.search(text)), None)


@lru_cache(maxsize=2**14)
def measure(metric: str) -> tuple[int, Goal] | None:
    """For a measure of a model's quality: its place in the order of preference, and its goal."""
    whole = _normalized(metric)
    if _QUALIFIERS.search(whole) or any(pattern.search(whole) for _, pattern in _COSTS):
        return None
    for text in (_normalized(metric.rpartition("/")[2]), whole):  # Losses/accuracy is an accuracy
        for place, (goal, pattern) in enumerate(_PATTERNS):
            if found := pattern.search(text):
                if not _NEGATED.search(text):
                    return place, goal
                # scikit-learn's neg_log_loss is negated, but loss_neg may be of negative pairs.
                if _NEGATED.match(text) and "likelihood" in found[0]:
                    return place, "min"
                is_scorer = re.search("_neg_(?:log|mean|median|root|brier)_", text)
                return (place, "max") if is_scorer and goal == "min" else None
    return None


def _normalized(metric: str) -> str:
    words = (word for word in tag_aliases.split(metric) if word not in tag_aliases.PHASES)
    return f"_{'_'.join(words)}_"
