from datetime import date, timedelta

import pytest
from babel.dates import format_date

from airflow_nextpdf_stream import RenderError, RenderManifestError
from airflow_nextpdf_stream.render.data.locales import cldr
from tests.support.expressions import printed
from tests.support.rendering import job, render, write


def written(value, pattern, **settings):
    return printed("{{ v | date(p) }}", {"v": value, "p": pattern}, **settings)


@pytest.mark.parametrize(
    ("pattern", "shown"),
    [
        ("dd.MM.YYYY", "01.01.2027"), ("DD/MM/YY", "01/01/27"), ("yyyy-mm-dd", "2027-01-01"),
        ("D MMM YYYY", "1 Jan 2027"),
        ("dd.MM.y HH:mm", "01.01.2027 14:05"), ("YYYY-MM-DD HH:MM:SS", "2027-01-01 14:05:09"), ("hh:mm", "14:05"),
        ("mm/dd/yyyy hh:mm AM/PM", "01/01/2027 02:05 PM"), ("h:mm A", "2:05 PM"), ("dddd, mmmm d", "Friday, January 1"),
        ("yyyy-MM-ddTHH:mm:ss", "2027-01-01T14:05:09"), ("d 'de' MMMM", "1 de January"), ("YYYY-'W'ww", "2026-W53"),
        ("YYYYMMDDHHmmss", "20270101140509"), ("Long", "1 January 2027"), ("y年M月d日", "2027年1月1日"),
    ],
)  # fmt: skip
def test_a_pattern_means_what_people_mean(pattern, shown):
    assert written("2027-01-01T14:05:09", pattern, locale="en-GB").upper() == shown.upper()


@pytest.mark.parametrize(
    "pattern", ["%d.%m.%Y", "DDD", "d de MMMM", "iso", "day", "Do MMMM", "DD-MON-YYYY", "d 'of", ""]
)
@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("t.yaml", 'body:\n  - {if: never, text: "{{ v | date(P) }}"}'),
        ("t.html", "\n{% if never %}{{ v | date(P) }}{% endif %}"),
    ],
)
def test_an_unclear_pattern_is_refused_when_its_template_loads(tmp_path, name, source, pattern):
    literal = "'" + pattern.replace("'", "\\\\x27" if name == "t.yaml" else "\\x27") + "'"
    with pytest.raises(RenderError, match=r"line 2: .* a pattern like 'dd.MM.y HH:mm'"):
        render(write(tmp_path, {name: source.replace("P", literal)}), "t")


@pytest.mark.parametrize(
    ("value", "timezone", "shown"),
    [
        ("2026-07-03T22:30:00Z", "Europe/Berlin", "04.07. 00:30"),
        ("2026-07-03 22:30:00 UTC", "Europe/Berlin", "04.07. 00:30"),
        ("2026-01-03T02:30:00+00:00", "America/New_York", "02.01. 21:30"),
        ("7/31/2026 11:30 PM -08:00", "UTC", "01.08. 07:30"),
        ("2026-07-03T22:30:00", "Europe/Berlin", "03.07. 22:30"),
        ("2026-07-03T22:30:00Z", None, "03.07. 22:30"),
        ("31.07.2026 12:05 am", None, "31.07. 00:05"),
    ],
)
def test_a_timestamp_prints_the_customers_day(value, timezone, shown):
    assert written(value, "dd.MM. HH:mm", timezone=timezone) == shown
    assert written(value, "dd.MM.", timezone=timezone) == shown[:6]


def test_a_day_is_the_same_in_every_zone():
    assert written("2026-07-03", "y-MM-dd", timezone="America/Los_Angeles") == "2026-07-03"


@pytest.mark.parametrize(
    ("value", "pattern", "message"),
    [("2026-07-03", "HH:mm", "no time of day for 'HH:mm' in v"), ("2026-07-03T10:00", "HH:mm z", "set `timezone`")],
)
def test_no_time_or_zone_is_made_up(value, pattern, message):
    with pytest.raises(RenderError, match=message):
        written(value, pattern)


@pytest.mark.parametrize("name", ["Berlin", "localtime", "../UTC", "+02:00"])
def test_an_unknown_zone_is_no_job(name):
    with pytest.raises(RenderManifestError, match="is not a time zone"):
        job("t", timezone=name)


@pytest.mark.parametrize("locale", ["en-US", "pl-PL", "th-TH"])
@pytest.mark.parametrize("pattern", ["short", "medium", "full", "ccc d LLLL yy G", "QQQ 'of' y", "Y ww"])
def test_each_day_is_written_as_babel_writes_it_whatever_days_came_before(pattern, locale):
    days = [date(2020, 12, 28) + timedelta(days=23 * count) for count in range(50)]
    data = {"days": list(map(str, days)), "pattern": pattern}
    shown = printed("{% for day in days %}{{ day | date(pattern) }}|{% endfor %}", data, locale=locale)
    assert shown.split("|")[:-1] == [format_date(day, pattern, cldr(locale)) for day in days]


@pytest.mark.parametrize(
    ("value", "locale", "advice"),
    [
        ("32.12.2026", "de-DE", "the calendar has no such day, so correct it"),
        ("30. Februar 2026", "de-DE", "the calendar has no such day, so correct it"),
        ("2026-02-30", None, "the calendar has no such day, so correct it"),
        ("31.12.2026 25:00", "de-DE", "there is no such time of day, so correct it"),
        ("morgen", "de-DE", "write it like 2026-07-03"),
        ("3. Juli 2026", None, "write it like 2026-07-03, or set `locale`"),
    ],
)
def test_the_advice_for_a_wrong_date_fits_its_fault(value, locale, advice):
    with pytest.raises(RenderError, match=f"is not a date in v; {advice}") as caught:
        written(value, "short", locale=locale)
    assert ("`locale`" in str(caught.value)) == ("`locale`" in advice)
