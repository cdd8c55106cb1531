from dataclasses import dataclass


@dataclass(frozen=True)
class Explanation:
    text: str
    row: int
    has_guess: bool = False


def explain_stretch(model, row, window):
    return Explanation("", row)
