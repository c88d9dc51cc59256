"""Turning text into the words that are indexed and compared."""

import re
import unicodedata

TOKENIZER = "porter unicode61"

_ACCENTS = "[\u0300-\u036f]"
# Letters whose stroke Unicode does not count as an accent.
_STROKED = str.maketrans("øłđħ\u0131", "oldhi")
# These scripts put no spaces between words, so each character is a word and a word is a phrase.
_UNSPACED = "[\u3040-\u30ff\u3400-\u9fff]"

# Words that any task or note may hold, which therefore say nothing about its subject.
COMMON = """
a about above after again all also always an and any are as at avoid be because been before being
both but by can cannot could d did do does doing don done each either else every few for from had
has have here how i if in instead into is it its just let like ll m may me more most much must my
need needs never new no nor not now of off on once one only or other our out over own please re s
same shall should so some still such sure t than that the their them then there these they this
those through to too two under until up us ve very want was way we were what when where whether
which while who why will with without would yes you your
acceptance add bash bin change check code command create criteria decision ensure exist feature
file first fix function get go grep implement js json keep lesson lib line m make md note npm pass
project put py pytest python python3 q remember run set sh src step support task test ts txt update
use user verify work write
"""


def fold(text: str) -> str:
    """`text` without letter case or accents."""
    if text.isascii():
        return text.lower()
    plain = re.sub(_ACCENTS, "", unicodedata.normalize("NFKD", text).casefold())
    return re.sub(_UNSPACED, r" \g<0> ", plain.translate(_STROKED))


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", fold(text))


def phrase(text: str) -> str:
    """An FTS5 query for the words of `text` in a row. Nothing in `text` acts as an operator."""
    return f'"{" ".join(words(text))}"'
