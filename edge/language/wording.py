"""Lets a language model word statements that it cannot change.

Code makes each statement: a figure, a grade or a verdict, bound to what it is about. The model may
order and join them. Whatever else it writes has to come from a list of words that claim nothing.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise

# No number, quantity, negation, condition, comparison, cause or praise belongs here.
NEUTRAL_WORDS = frozenset(
    [
        "a",
        "according",
        "accordingly",
        "additionally",
        "addition",
        "also",
        "altogether",
        "an",
        "and",
        "as",
        "assessed",
        "assessment",
        "at",
        "batch",
        "be",
        "been",
        "being",
        "by",
        "camera",
        "check",
        "checked",
        "classification",
        "concerning",
        "during",
        "figures",
        "final",
        "finally",
        "findings",
        "first",
        "for",
        "found",
        "from",
        "fruit",
        "further",
        "furthermore",
        "grader",
        "grading",
        "had",
        "has",
        "have",
        "here",
        "in",
        "indicate",
        "indicates",
        "inspected",
        "inspection",
        "is",
        "it",
        "its",
        "lastly",
        "line",
        "lot",
        "meanwhile",
        "moreover",
        "next",
        "note",
        "noted",
        "observed",
        "of",
        "on",
        "overall",
        "recommendation",
        "record",
        "recorded",
        "records",
        "regarding",
        "report",
        "reported",
        "reports",
        "result",
        "results",
        "run",
        "show",
        "showed",
        "shown",
        "shows",
        "sorting",
        "sum",
        "summary",
        "system",
        "that",
        "the",
        "then",
        "these",
        "this",
        "to",
        "total",
        "up",
        "was",
        "we",
        "were",
        "whereas",
        "which",
        "while",
        "with",
    ]
)
MAX_JOINING_WORDS = 10
# These would make one share a share of another, or a figure a limit.
NARROWING = {("of", "these"), ("of", "which"), ("of", "that"), ("up", "to")}

INSTRUCTIONS = (
    "Join the statements into one short paragraph for a quality manager. Copy every statement word "
    "for word, once. Add only joining words: no figures, opinions or explanations."
)
EXAMPLES = (
    (
        ("250 fruit were graded", "72.0% were graded good", "8.0% went to recheck"),
        "In this lot, 250 fruit were graded. Overall, 72.0% were graded good, while 8.0% went to "
        "recheck.",
    ),
    (
        (
            "the fruit was graded bad with 97% confidence",
            "it was taken for Lemon at 58 mm",
            "the heat map marks 31% of its picture as attention, not as damaged area",
            "it should go to the outlet bad",
        ),
        "In this assessment, the fruit was graded bad with 97% confidence, and it was taken for "
        "Lemon at 58 mm. The heat map marks 31% of its picture as attention, not as damaged area. "
        "Accordingly, it should go to the outlet bad.",
    ),
)


def _listed(statements: Sequence[str]) -> str:
    # As one line each, and without what could be one of the model's own control tokens.
    plain = (" ".join(re.sub(r"[<>|]", " ", statement).split()) for statement in statements)
    return "\n".join([INSTRUCTIONS, *(f"- {statement}" for statement in plain)])


def conversation(statements: Sequence[str]) -> list[dict[str, str]]:
    """The fixed turns come first, since llama.cpp reuses them. Phi-3 may drop a system turn."""
    turns = []
    for listed, paragraph in EXAMPLES:
        turns += [("user", _listed(listed)), ("assistant", paragraph)]
    return [
        {"role": role, "content": text} for role, text in (*turns, ("user", _listed(statements)))
    ]


def _as_sentences(text: str) -> str:
    return text[:1].upper() + text[1:]


def by_template(statements: Sequence[str]) -> str:
    return " ".join(f"{_as_sentences(statement)}." for statement in statements)


def accepted(draft: str, statements: Sequence[str]) -> str | None:
    """The draft with code's own statements put in, or None if it says anything else."""
    longest_first = sorted(statements, key=len, reverse=True)
    # A statement stands alone: '5.0%' is not found in '15.0%' or '1.5.0%', nor 'good' in 'goods'.
    pattern = rf"(?<![\w.,])({'|'.join(map(re.escape, longest_first))})(?=[.,;]|$| and\b| while\b)"
    parts = re.split(pattern, " ".join(draft.split()), flags=re.IGNORECASE)
    own = {statement.casefold(): statement for statement in statements}
    if sorted(part.casefold() for part in parts[1::2]) != sorted(own) or not draft.strip().endswith(
        "."
    ):
        return None
    for joint in parts[::2]:
        words = re.sub(r"[.,;:]", " ", joint).lower().split()
        neutral = NEUTRAL_WORDS.issuperset(words) and not NARROWING.intersection(pairwise(words))
        if not neutral or len(words) > MAX_JOINING_WORDS:
            return None
    for index in range(1, len(parts), 2):
        statement, opens = own[parts[index].casefold()], parts[index - 1].strip()[-1:] in ("", ".")
        parts[index] = _as_sentences(statement) if opens else statement
    return "".join(parts)
