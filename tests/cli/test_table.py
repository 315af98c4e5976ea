import pytest
from rich.cells import cell_len

from wurk_async.cli.table import Column, rows


def test_columns_line_up_whatever_the_width_of_their_characters():
    columns = [Column(["queue", "郵便局", "[b]"]), Column(["jobs", "12,000", "7"], right=True)]
    assert list(rows(columns, None)) == ["queue     jobs", "郵便局  12,000", "[b]          7"]


def test_the_widest_column_folds_at_its_spaces():
    columns = [Column(["task", "Mail"]), Column(["error", "the bank is down"])]
    assert list(rows(columns, 15)) == ["task  error", "Mail  the bank\n      is down"]


@pytest.mark.parametrize("room", [1, 30, 45, 80])
def test_a_narrow_terminal_loses_no_text_and_never_folds_an_id(room):
    job_id, text = "0123456789abcdef", "語" * 40 + " and-a-" + "x" * 50
    _, row = rows([Column(["id", job_id], whole=True), Column(["error", text])], room)
    assert "".join(row.split()) == job_id + text.replace(" ", "")
    assert max(map(cell_len, row.split("\n"))) <= max(room, len(job_id) + 4)


@pytest.mark.parametrize(
    ("room", "headings"), [(80, "task message id"), (50, "task message"), (30, "task")]
)
def test_spare_columns_go_before_a_name_is_folded(room, headings):
    task = "shop.billing.charge_customer"
    columns = [
        Column(["task", task], whole=True),
        Column(["message", "the bank is down again"], spare=True),
        Column(["id", "0" * 24], whole=True, spare=True),
    ]
    heading, row = rows(columns, room)
    assert (heading.split(), row.split()[0]) == (headings.split(), task)
