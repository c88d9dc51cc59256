"""The dashboard's colours, and the one way in which text gets them. Nothing is read as markup."""

from rich.style import Style
from rich.text import Text
from textual.strip import Strip
from textual.theme import Theme
from textual.widget import Widget

from radar_fleet.views.board import TONES, tone
from radar_fleet.views.text import plain

COLOURS = {
    "good": "#4cc38a",
    "bad": "#f87983",
    "free": "#e9b44c",
    "live": "#6aa9ff",
    "gate": "#b49bfa",
    "muted": "#93a1b2",
    "accent": "#4fd8c4",
    "line": "#36424f",
}

_STYLES = COLOURS | {colour: COLOURS[name] for colour, name in TONES.items()}

THEME = Theme(
    name="radar",
    primary=COLOURS["accent"],
    accent=COLOURS["accent"],
    success=COLOURS["good"],
    warning=COLOURS["free"],
    error=COLOURS["bad"],
    foreground="#e4eaf1",
    background="#0d1218",
    surface="#161d26",
    panel="#29333f",
    variables={"footer-background": "#161d26", "scrollbar": COLOURS["line"]},
)


def styled(*parts: str | tuple[str, str] | Text) -> Text:
    """Untrusted words, each with an optional style: a page's, or a key of `COLOURS`."""
    text = Text()
    for part in parts:
        if isinstance(part, Text):
            text.append_text(part)
        else:
            words, style = (part, "") if isinstance(part, str) else part
            text.append(plain(words), " ".join(_STYLES.get(w, w) for w in style.split()))
    return text


def toned(word: str, width: int = 0) -> Text:
    """A state, a verdict or a result, in its colour."""
    return styled((word.ljust(width), tone(word)))


def strip(widget: Widget, text: Text, style: Style, width: int) -> Strip:
    return Strip(text.render(widget.app.console)).adjust_cell_length(width).apply_style(style)


def joined(lines: list[Text]) -> Text:
    return Text("\n").join(lines)
