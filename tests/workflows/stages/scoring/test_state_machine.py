"""Any sequence of changes and jobs leaves `scores` as a plain dictionary would be."""

import json
from collections import Counter
from datetime import date, timedelta

import pandas as pd
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

DAYS = [date(2024, 2, day) for day in (1, 2, 3)]
SOME = st.sets(st.integers(0, 17), min_size=1, max_size=5)
SELECTIONS = st.sampled_from([None, None, (0, 1), (1, 2), (2, 3), (0, 2), (1, 3)])


def time_of(key, day):
    return pd.Timestamp(day, tz="UTC") + pd.Timedelta(hours=key)


class Nights(RuleBasedStateMachine):
    """`rows` maps an id to its day and its risk. `stored` adds the version that scored it."""

    def __init__(self, project, seen):
        super().__init__()
        self.project, self.seen = project.configure(keep=["risk"]), seen
        self.champions = project.versions()
        self.rows = {key: (DAYS[key % 3], 0.0) for key in range(15)}
        self.stored, self.jobs, self.archived = {}, {}, Counter()
        (project.folder / "link").symlink_to(project.folder)
        self.scored(None, new=False, replace=False, original_name=None)

    @rule(
        arriving=SOME,
        vanishing=SOME,
        moving=SOME,
        day=st.sampled_from(DAYS),
        risk=st.sampled_from([-1.0, 1.0, 2.0]),
        selection=SELECTIONS,
        new=st.booleans(),
        replace=st.booleans(),
        original_name=st.sampled_from(
            [None, "rows.parquet", "link/rows.parquet", "out/../rows.parquet"]
        ),
        retried=st.sampled_from([False, False, True]),
    )
    def night(self, arriving, vanishing, moving, day, risk, retried, **job):
        self.rows |= {key: (self.rows.get(key, (day,))[0], risk) for key in arriving}
        self.rows |= {key: (day, self.rows[key][1]) for key in moving & self.rows.keys()}
        self.rows = {key: row for key, row in self.rows.items() if key not in vanishing}
        self.rows = self.rows or {0: (day, risk)}
        for _ in range(1 + retried):
            self.scored(**job)

    @rule(roll_back=st.booleans())
    def change_champion(self, roll_back):
        if roll_back and len(self.champions) > 1:
            self.project.job("models", "--rollback", self.champions.pop())
            self.seen["rolled back"] += 1
        else:
            name = f"v{len(self.project.versions())}"
            self.champions.append(self.project.cloned(self.champions[0], name))
            self.project.job("models", "--promote", name)

    def scored(self, selection, new, replace, original_name):
        frame = pd.DataFrame(
            [(key, time_of(key, day), risk) for key, (day, risk) in self.rows.items()],
            columns=["id", "at", "risk"],
        )
        self.project.save(frame.assign(amount=9.0, card=1, channel="web"))
        options = ["--allow-empty", "--json", *["--new"] * new, *["--replace"] * replace]
        options += ["--input", self.project.folder / original_name] if original_name else []
        days = DAYS[slice(*selection)] if selection else DAYS
        if selection and len(days) == 1:
            options += ["--date", days[0]]
        elif selection:
            options += ["--from", days[0], "--until", days[-1] + timedelta(1)]

        rows = {key: row for key, row in self.rows.items() if row[0] in days}
        gone = self.gone(rows, days if selection else None, new, replace)
        had, lost = (Counter(self.stored[key][0] for key in own) for own in (self.stored, gone))
        stops = any(lost[day] > had[day] / 2 for day in lost)
        self.project.job("score", *options, expect=3 * stops)
        self.seen.update({"jobs": 1, "stopped": stops, "withdrawn": len(gone) * (not stops)})
        if not stops:
            assert json.loads(self.project.stdout)["counts"].get("withdrawn", 0) == len(gone)
            self.archived.update((key, *self.stored.pop(key)) for key in gone)
            for key, row in rows.items():
                self.store(key, row, only_if_changed=new)
        assert self.table("scores") == Counter((key, *row) for key, row in self.stored.items())
        assert self.table("shadow_scores") == self.archived

    def gone(self, rows, asked, new, replace):
        present = {day for day, _ in rows.values()}
        absent = {key: row[0] for key, row in self.stored.items() if key not in rows}
        if replace:
            days = asked or [day for day in DAYS if min(present) <= day <= max(present)]
        elif asked:
            days = present
        elif new:
            first = min(time_of(key, day) for key, (day, _) in rows.items())
            absent = {key: day for key, day in absent.items() if time_of(key, day) >= first}
            kept = Counter(self.export(key) for key in self.stored if key in rows)
            lacking = Counter(map(self.export, absent))
            return [key for key in absent if lacking[self.export(key)] <= kept[self.export(key)]]
        else:
            days = []
        return [key for key, day in absent.items() if day in days]

    def export(self, key):
        return self.stored[key][0], self.jobs[key]

    def store(self, key, row, only_if_changed):
        old, champion = self.stored.get(key), self.champions[-1]
        if old and only_if_changed and old[:2] == row:
            return
        if old and (old[0], old[2]) != (row[0], champion):
            self.archived[key, *old] += 1
            self.seen["archived"] += 1
        self.seen["moved"] += bool(old and old[0] != row[0])
        self.stored[key], self.jobs[key] = (*row, champion), self.seen["jobs"]

    def table(self, name):
        if not (self.project.out / name).exists():
            return Counter()
        rows = self.project.table(name).astype({"id": int})
        assert set(rows.source) <= {"cards"}
        return Counter(zip(rows.id, rows.score_date, rows.risk, rows.model_version, strict=True))


def test_scores_match_a_dictionary(trained, tmp_path_factory):
    seen = Counter()
    run_state_machine_as_test(
        lambda: Nights(trained.copy(tmp_path_factory.mktemp("nights")), seen),
        settings=settings(max_examples=3, stateful_step_count=12, phases=[Phase.generate]),
    )
    assert set(+seen) == {"jobs", "stopped", "withdrawn", "moved", "archived", "rolled back"}
