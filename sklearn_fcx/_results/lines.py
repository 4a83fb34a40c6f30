"""The one renderer: an answer as lines of text, for `describe`, tables, plots and notices."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .._models.goals import GoalTerms
from .action_words import ActionWords
from .change_words import ChangeWords, switch_sentence
from .record import Answer, Change, Record, Taken, steps_of
from .wording import Wording


@dataclass(frozen=True)
class Line:
    """One thing that the person does, or that happens besides."""

    step: Change | Taken  # of a switch within a one-hot group, the column that comes on
    name: str
    text: str
    noted: str  # the text, with whatever the annotations say
    bounded: str  # the text, with the range that works only if to go further may fail
    ends: tuple[str, str] | None  # before and after, unless only the text says it right

    @property
    def subject(self) -> Any:
        """The name of the action, or of the column."""
        return self.step.name if isinstance(self.step, Taken) else self.step.feature

    @property
    def is_own(self) -> bool:
        return isinstance(self.step, Taken) or not self.step.follows

    @property
    def is_assumed(self) -> bool:
        return isinstance(self.step, Change) and self.step.is_assumed

    @property
    def is_expected(self) -> bool:
        return isinstance(self.step, Change) and self.step.is_expected

    @property
    def marked_name(self) -> str:
        """For a table or a plot, where no sentence says that it is not the person's doing."""
        mark = "" if self.is_own else " (meanwhile)" if self.is_assumed else " (follows)"
        return self.name + mark


def lines_of(explanation: Record, answer: Answer, wording: Wording) -> list[Line]:
    steps = steps_of(explanation, answer)
    own = [step for step in steps if isinstance(step, Taken) or not step.follows]
    n_own = len(
        {wording.features[s.feature].name if isinstance(s, Change) else s.name for s in own}
    )
    lines = []
    for step in steps:
        words: ActionWords | ChangeWords
        if isinstance(step, Taken):
            words = ActionWords(step.name, step.amount, wording, step)
            subject, text, ends = step.name, words.sentence(), None
        else:
            words = ChangeWords(step, wording, own)
            own_text = words.from_template()
            if (feature := wording.features[step.feature]).kind == "group":
                changes = [each for each in steps if isinstance(each, Change)]
                members = [each for each in changes if wording.features[each.feature] is feature]
                if step is not max(members, key=lambda member: bool(member.after)):
                    continue
                own_text = own_text or switch_sentence(members, wording)
            subject, text = step.feature, own_text or words.sentence()
            ends = None if own_text else words.ends()

        # Of an only step, this note would read as if the step were needless.
        role = None if step.role == "invariant" and n_own == 1 else step.role
        works = words.working_range()
        may_overshoot = (answer, subject) in wording.context.overshooting
        bounded = _with_warning(text, works, wording) if may_overshoot else text
        noted = wording.noted(text, role, works)
        lines.append(Line(step, wording.name(subject), text, noted, bounded, ends))
    return lines


def _with_warning(text: str, working_range: str | None, wording: Wording) -> str:
    """A step, with the range that works and the warning that going further may not."""
    notes = [working_range] if working_range else []
    notes.append(wording.say("no_further"))
    return wording.noted(text.rstrip().removesuffix("."), None, wording.joined("notes", notes))


def goal_text(goal: GoalTerms, wording: Wording) -> str:
    if goal.classes:
        key = (
            "goal_moving" if goal.is_moving else "goal_probability" if goal.cutoff else "goal_class"
        )
        text = wording.say(key, classes=wording.joined("or", goal.classes), cutoff=goal.cutoff)
    else:
        keys = ["goal_any", "goal_at_least", "goal_at_most", "goal_between"]
        key = keys[(goal.low is not None) + 2 * (goal.high is not None)]
        text = wording.say(key, low=goal.low, high=goal.high)
    if goal.headroom:
        return wording.say("goal_headroom", goal=text, headroom=f"{goal.headroom:g}")
    return text
