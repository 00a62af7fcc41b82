"""The app's own theme, and the choice of theme kept between runs."""

from contextlib import suppress
from pathlib import Path

from platformdirs import user_config_path
from textual.theme import Theme

# Neutral greys, which a terminal with 256 colours shows without a tint.
METAL_THEME = Theme(
    name="metal",
    primary="#5fafd7",
    secondary="#87afaf",
    accent="#ffaf5f",
    warning="#ffd75f",
    error="#ff8787",
    success="#87d787",
    foreground="#e4e4e4",
    background="#121212",
    surface="#262626",
    panel="#303030",
    variables={"scrollbar": "#585858", "scrollbar-background": "#1c1c1c"},
)


def remembered_theme() -> str:
    try:
        return _theme_file().read_text(encoding="utf-8").strip()
    except (OSError, UnicodeError):
        return ""


def remember_theme(name: str) -> None:
    with suppress(OSError):  # with a read-only home the theme lasts for this run
        _theme_file().parent.mkdir(parents=True, exist_ok=True)
        _theme_file().write_text(name, encoding="utf-8")


def _theme_file() -> Path:
    return user_config_path("metal") / "theme"
