"""Chooses the volume that the advice is about. Space that is freed on another one does not help."""

import os
from collections.abc import Sequence

from janitor.commands.advise.options import Flags
from janitor.commands.shared.causes.outside_spool import is_filling_up
from janitor.core.errors import ConfigError
from janitor.core.units import DAY
from janitor.inventory.history.outlook import WEEK, Outlook
from janitor.inventory.usage import Usage
from janitor.spool.reserve import Reserve
from janitor.spool.roots import NEARLY_FULL_PERCENT, Volume

_FULL_PERCENT = 99


def choose(
    usage: Usage, reserves: Sequence[Reserve], future: Outlook, flags: Flags
) -> Volume | None:
    """None if there is only one, or if no space is needed on any."""
    volumes = usage.all_volumes
    if flags.volume is not None:
        device = os.stat(flags.volume).st_dev
        if not (named := [volume for volume in volumes if volume.device == device]):
            roots = ", ".join(volume.root for volume in volumes)
            raise ConfigError(f"--volume must be on the same volume as one of these: {roots}")
        return named[0] if len(volumes) > 1 else None
    too_small = {os.stat(r.directory).st_dev for r in reserves if r.is_needed}

    def needs(volume: Volume) -> list[bool]:
        """The most urgent comes first."""
        forecast, percent = future.of(volume), volume.highest_percent
        return [
            volume.device in too_small,
            percent >= _FULL_PERCENT or bool(forecast and forecast.is_full_within(DAY)),
            percent >= NEARLY_FULL_PERCENT,
            bool(forecast and forecast.is_full_within(WEEK)),
            # The queue's log often lies on a large volume that is mostly used by something else.
            percent >= NEARLY_FULL_PERCENT
            or (volume in usage.volumes and (is_filling_up(volume) or flags.wanted is not None)),
        ]

    neediest = max(volumes, key=lambda volume: (needs(volume), volume.highest_percent))
    return neediest if len(volumes) > 1 and any(needs(neediest)) else None
