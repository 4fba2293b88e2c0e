"""Tables fit in 80 columns without losing any text."""

from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from janitor.commands.shared.output import layout

names = st.text("abc-_.019漢", min_size=1, max_size=33)
long_names = st.text("abc-_.019", min_size=1, max_size=68)
sentences = st.lists(names, max_size=12).map(" ".join)


def texts(lines):
    return ["".join(text for text, _ in line) for line in lines]


def table(headers, *rows):
    return texts(layout.table(headers, [[(cell, "") for cell in row] for row in rows], 80))


@given(
    st.lists(st.tuples(long_names, names, st.integers(0, 10**9).map(str), sentences), max_size=5)
)
def test_every_line_fits_and_every_word_is_there_whole(rows):
    lines = table(["name", "owner", ">size", "why"], *rows)
    assert [line for line in lines if cell_len(line) > 80] == []
    assert {word for row in rows for word in " ".join(row).split()} <= set(" ".join(lines).split())


def test_a_table_that_fits_is_left_as_it_is():
    assert table(["", ">", "?", ""], ["a", "1", "##", "b c"], ["long", "100", "#", ""]) == [
        "  a       1  ##  b c",
        "  long  100  #",
    ]


def test_an_optional_column_is_dropped_before_any_text_is_shortened():
    assert table(["", "?", ">"], ["n" * 70, "#" * 20, "1"]) == [f"  {'n' * 70}  1"]


def test_a_long_name_is_shortened_in_its_row_and_shown_in_full_below():
    name = "epoch=1-" + "x" * 50 + "-step=50.ckpt"
    row, in_full = table(["", "", ""], [name, "2026-01-01 10:00", "superseded"])
    assert row.split() == [f"{name[:22]}...{name[-23:]}", "2026-01-01", "10:00", "superseded"]
    assert in_full == f"  In full: {name}"


def test_the_last_column_wraps_within_its_own_width():
    first, second = table(["", "", ""], ["FAILED", "schedd", "word " * 20])
    assert first.startswith("  FAILED  schedd  word")
    assert second.startswith(" " * 18 + "word")


def test_sentences_wrap_at_words_but_commands_and_paths_stay_whole():
    path, command = "/var/lib/" + "condor-" * 12, "janitor quarantine purge --all --commit"
    spans = [("  Some words, " * 4, "bold"), (f"then `{command}` in {path} or ", "")]
    lines = texts(layout.wrapped([*spans, (command * 3, layout.COMMAND)], 80))
    assert lines[1:] == [f"  `{command}` in", f"  {path}", "  or", f"  {command * 3}"]


def test_a_line_of_configuration_is_never_wrapped():
    setting = "VALID_SPOOL_FILES = $(VALID_SPOOL_FILES) janitor-quarantine"
    lines = table(["", ""], ["preen", f"{'word ' * 13}set a = true, and add this:  {setting}"])
    assert [line.strip() for line in lines[1:]] == ["a = true, and add this:", setting]
