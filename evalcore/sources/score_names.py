"""Tells from columns' names which one is the probability of churn. The wrong one would release a reversed list."""

import re

# Each pattern is searched for in a name's lower-case words.
_CHURN = r"churn(ed|er|ing)?|attrition|cancel(lation)?|lapse|流失"
_MEASURE = r"score|prob(a|ability)?|propensity|risk|pred(icted|iction)?|likelihood|概率|评分|分数"
_SOMETHING_ELSE = (
    r"stay|retain|retention|renew|surviv|loyal|keep|remain|active|credit|fraud|upsell|留存|续|不流失|未流失|信用"
    r"|\b(no|non|not|neg|negative|false)\b|(no|non|not)churn|(?<!\d)0$"
)
_SUREST_FIRST = (
    rf"^(?=.*({_CHURN}))(({_CHURN}|{_MEASURE}|p|of) ?)+$",
    rf"^(?=.*({_CHURN})).*({_MEASURE})|^score$|^({_MEASURE}|p)( class)? ?(1|yes|true)$",
    rf"^(({_MEASURE}|model) ?)+$",
    "",
)
BARE_SCORE = r"^(churn )?(score|probability|proba?|risk)$|^p churn$"
ANY_SCORE = rf"{_CHURN}|{_MEASURE}|^p ?[01]$|^p (stay|retain|renew)"


def churn_score(words: dict[str, str]) -> str | None:
    """Of these probability columns, each with its name's words, the one that is plainly the score, if any."""
    possible = {name: each for name, each in words.items() if not re.search(_SOMETHING_ELSE, each)}
    for pattern in _SUREST_FIRST:
        if names := [name for name, each in possible.items() if re.search(pattern, each)]:
            return names[0] if len(names) == 1 and re.search(ANY_SCORE, words[names[0]]) else None
    return None
