"""What the command and the reports show in the same way."""

TOKEN_COLOURS = ("light_sky_blue1", "navajo_white1", "dark_sea_green2", "thistle1", "light_yellow3")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
