"""When a volume's past use gives a forecast."""

import pytest

from janitor.core.units import DAY, HOUR, MINUTE
from janitor.inventory.history import recording, trend
from janitor.inventory.history.trend import Point

GB = 10**9
NOW = 1_800_000_123
SWEEPS = sorted(recording._worth_keeping(range(NOW - 60 * DAY - 200, NOW, 300), NOW))


def rate_of(used, times=SWEEPS, free=100 * GB):
    """`used` gives the use that many seconds ago."""
    points = [Point(time, int(used(NOW - time))) for time in (*times, NOW)]
    found = trend.find(points, trend.Room(points[-1].used, free, 1000 * GB, 10**6))
    return found and trend.rate(*found)


def looks(seconds):
    return sorted({*SWEEPS, *range(NOW - seconds, NOW, 10)})


def burst(ago):
    return -min(ago, MINUTE) * GB / 4


def test_a_burst_of_one_minute_has_its_own_rate():
    assert rate_of(burst, looks(70)) == pytest.approx(GB / 4)


def test_one_sweep_is_enough():
    assert rate_of(burst, [NOW - 2 * MINUTE]) == pytest.approx(GB / 8)


@pytest.mark.parametrize("days", [2, 6, 30])
def test_a_slow_fill_shows(days):
    speed = 100 * GB / (days * DAY)
    assert rate_of(lambda ago: -ago * speed) == pytest.approx(speed, rel=0.01)


def test_a_fill_that_comes_in_nightly_steps_shows():
    speed = rate_of(lambda ago: -((ago + 12 * HOUR) // DAY) * 20 * GB)
    assert speed == pytest.approx(20 * GB / DAY, rel=0.5)


def test_a_step_does_not_hide_a_slow_fill_or_speed_it_up():
    speed = rate_of(lambda ago: -ago * 20 * GB / DAY - (ago > 3 * HOUR) * 200 * GB)
    assert speed == pytest.approx(20 * GB / DAY, rel=0.01)


@pytest.mark.parametrize("when", [10 * MINUTE, HOUR, 7 * HOUR, DAY, 3 * DAY, 20 * DAY])
@pytest.mark.parametrize("step", [300 * GB, -300 * GB])
def test_one_step_or_purge_is_no_trend(when, step):
    assert rate_of(lambda ago: (ago < when) * step) is None


def test_an_upload_that_has_ended_is_no_trend():
    assert rate_of(lambda ago: (ago < 35) * 30 * GB, looks(60)) is None


def test_the_alarm_ends_soon_after_the_jobs_are_held():
    assert rate_of(lambda ago: -min(max(ago, 4 * MINUTE), HOUR) * GB / 10, looks(600)) is None


def test_daily_ups_and_downs_are_no_trend():
    assert rate_of(lambda ago: (5 * HOUR - ago) % DAY * 24 * GB / DAY) is None


def test_a_burst_after_a_purge_shows():
    speed = rate_of(lambda ago: burst(ago) + (ago > HOUR) * 300 * GB, looks(70))
    assert speed == pytest.approx(GB / 4)


def test_a_full_volume_shows_what_filled_it():
    speed = rate_of(lambda ago: -min(max(ago, 2 * HOUR), 4 * HOUR) * GB / 100, free=0)
    assert speed == pytest.approx(GB / 100, rel=0.1)
