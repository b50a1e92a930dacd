"""What a column's name and first cells suggest that it is: a unit, a time or a stratum."""

import re
from collections.abc import Mapping

import polars as pl

from varscape.core.errors import InputError
from varscape.tables.cells import parse

_PEOPLE = "user|customer|cust|visitor|client|member|account|device|patient|subject|participant"
_UNIT = re.compile(
    rf"(.*_)?({_PEOPLE}|player|student|person|household|cookie|session|unit)_?(id|key|no|hash)?"
    r"|uid|uuid|email|(anonymous|anon|distinct|pseudo|event|row|user_pseudo)?_?id"
)
_GROUP = re.compile(
    r"(.*_)?(id|store|shop|school|class|clinic|site|city|region|market|team|cluster)"
)
_TIME = re.compile(
    r"(.*_)?(timestamp|ts|date|datetime|epoch|at|dt|ds|created)|days_since_(launch|start)"
    r"|(time|date|hour|day|week|month|period|batch|round|wave)(_(key|id|no|num|number|index))?"
)
_AFTERWARDS = re.compile(r"(.*_)?(last|end|finish|complet|updat|clos|churn|cancel|convert).*")
MOST_CLOCK_SKEW = 0.8  # a `time` that is out of order and more skewed than this is a duration
_SUFFIX = "(_(code|type|name|group|band|category|id))?"
_ATTRIBUTE = re.compile(
    r"(.*_)?(country|region|city|market|locale|language|device|platform|os|browser|mobile|desktop"
    rf"|ios|android|cohort|stratum|strata|block|gender|sex|age|store|site){_SUFFIX}"
)
_STANDING = re.compile(rf"(.*_)?(segment|tier|channel|source){_SUFFIX}")
_RECOMMENDATION = re.compile(r"(.*_)?(rule|policy|recommend\w*|suggest\w*|propos\w*)(_.*)?")
_OUTCOME = re.compile(  # with other words, such as `sales_2025`, it may well be a history
    r"((is|has|did|was|n|num)_)?(reward|outcome|result|target|label|y|click|open|visit|view|conver[st]"
    r"|purchas|bought|order|sale|spen[dt]|revenue|margin|profit|cost|amount|price|discount|respon[ds]"
    r"|accept|redeem|redempt|retain|churned|cancell?|duration|minutes|seconds|engage)"
    r"(s|d|e|es|ed|ion|ions)?(_(flag|usd|eur|gbp|amount|value|count))?"
    r"|(.*_)?(next|post|after)(_.*)?"
)
_CHANCE = re.compile(r"(.*_)?(pscore|p_score|propensit\w*)|((action|logging)_)?prob(ability)?")
_WEIGHT = re.compile(r"(sampl(e|ing)|row|survey|case|freq(uency)?)_?(weight|wt)s?")
MOST_STRATA = 300
# A column with fewer values describes the action, as a price does, and is not who got it.
UNITS_AN_ACTION, UNNAMED_UNITS_AN_ACTION = 3, 10
LEAST_PURITY = 0.9  # of pairs of rows in one unit, beyond chance, that have one action
LEAST_ERRORS = 4  # by which that must exceed chance
MOST_COPIES = 4  # of a row, on average; rows that are more often alike are so by chance
LEAST_REPEATS = 0.005  # of the rows; fewer change no interval


def names_a_unit(name: str) -> bool:
    return bool(_UNIT.fullmatch(_words(name)))


def names_an_attribute(name: str) -> bool:
    """Of a case, which no action changes."""
    return bool(_ATTRIBUTE.fullmatch(_words(name)))


def names_a_standing(name: str) -> bool:
    """Such as a tier, which may have decided the action or may have followed from it."""
    return bool(_STANDING.fullmatch(_words(name)))


def names_a_recommendation(name: str) -> bool:
    return bool(_RECOMMENDATION.fullmatch(_words(name)))


def names_an_outcome(name: str) -> bool:
    return bool(_OUTCOME.fullmatch(_words(name)))


def names_a_propensity(name: str) -> bool:
    return bool(_CHANCE.fullmatch(_words(name)))


def names_a_weight(name: str) -> bool:
    return bool(_WEIGHT.fullmatch(_words(name)))


def names_a_later_time(name: str) -> bool:
    return bool(_AFTERWARDS.fullmatch(_words(name)))


def repeats(cells: pl.Series) -> bool:
    return cells.n_unique() < cells.count() * (1 - LEAST_REPEATS)


def unit_counts(rows: pl.DataFrame, actions: pl.Series) -> dict[str, int]:
    """Columns of who got one action each, or else of people's ids that repeat."""
    ids = [x for x in rows.columns if names_a_unit(x)]
    counts = {x.name: x.n_unique() for x in rows if x.name in ids or not _has_fractions(x)}
    assigned = {}
    for name, count in counts.items():
        is_named = name in ids or _GROUP.fullmatch(_words(name))
        least = UNITS_AN_ACTION if is_named else UNNAMED_UNITS_AN_ACTION
        if count >= least * actions.n_unique() and keeps_action(rows[name], actions):
            assigned[name] = count
    repeating = {x: counts[x] for x in ids if may_be_ids(rows[x]) and repeats(rows[x])}
    return {x: n for x, n in assigned.items() if x in ids} or assigned or repeating


def chosen_unit(title: str, counts: Mapping[str, int]) -> str:
    """Columns with equally many values are taken for names of the same units."""
    if len(set(counts.values())) > 1:
        raise InputError(
            f"{title}: rows repeat by {' and by '.join(counts)}. Name the column of who or "
            "what was assigned an action with --unit, or give --unit '' if rows are independent."
        )
    return next(iter(counts))


def copied_columns(rows: pl.DataFrame, actions: pl.Series) -> tuple[str, ...]:
    """Those in which rows are copies of others, if any are. An export's row numbers are not."""
    kept = [x for x in rows if x.name != actions.name and not _numbers_rows(x)]
    has_copies = kept and are_copies(pl.DataFrame(kept).hash_rows(), actions)
    return (actions.name, *(x.name for x in kept)) if has_copies else ()


def are_copies(hashes: pl.Series, actions: pl.Series) -> bool:
    """Whether rows that are alike but for their actions have the same action too."""
    return len(hashes) / MOST_COPIES <= hashes.n_unique() < len(hashes) and keeps_action(
        hashes, actions
    )


def _numbers_rows(cells: pl.Series) -> bool:
    steps = cells.cast(pl.Int64, strict=False).diff().drop_nulls()
    return len(steps) == len(cells) - 1 and bool((steps == 1).all())


def may_be_strata(cells: pl.Series) -> bool:
    """Numbers count only under an attribute's name, since most are outcomes."""
    is_text = any(parse(text).kind == "word" for text in cells.drop_nulls().head(20))
    is_few = cells.n_unique() <= min(MOST_STRATA, len(cells) / UNNAMED_UNITS_AN_ACTION)
    return is_few and (is_text or names_an_attribute(cells.name) or names_a_standing(cells.name))


def keeps_action(units: pl.Series, actions: pl.Series) -> bool:
    """Whether a unit's later rows have its first one's action, far more often than by chance."""
    rows = pl.DataFrame({"unit": units, "action": actions}).drop_nulls()
    later = rows.with_columns(first=pl.col("action").first().over("unit"))
    later = later.filter(~pl.col("unit").is_first_distinct())
    if len(later) < max(1, LEAST_REPEATS * len(rows)):
        return False
    chance = float(((rows["action"].unique_counts() / len(rows)) ** 2).sum())
    excess = int((later["action"] == later["first"]).sum()) / len(later) - chance
    error = (chance * (1 - chance) / len(later)) ** 0.5
    return bool(excess > max(LEAST_PURITY * (1 - chance), LEAST_ERRORS * error))


def may_be_ids(cells: pl.Series) -> bool:
    """A column `member` of yes and no is not one of members."""
    return cells.n_unique() > 2 * UNITS_AN_ACTION and not _has_fractions(cells)


def _has_fractions(cells: pl.Series) -> bool:
    return bool(cells.head(100).str.contains(r"^\s*-?\d*[.,]\d*[1-9]").any())


def holds_times(cells: pl.Series) -> bool:
    """One with gaps, such as the time of a purchase, is not when each action was given."""
    kinds = {parse(text).kind for text in cells.head(20).fill_null("")}
    is_named = kinds == {"number"} and bool(_TIME.fullmatch(_words(cells.name)))
    if is_named and _words(cells.name) == "time":
        values = cells.cast(pl.Float64, strict=False)
        is_named = values.is_sorted() or not (values.skew() or 0) > MOST_CLOCK_SKEW
    return (kinds == {"time"} or is_named) and not cells.has_nulls()


def _words(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name.strip()).lower()
