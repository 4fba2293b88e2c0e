"""The files and directories that hold most of one job's space."""

from typing import Self

from msgspec import Struct, field

from janitor.commands.shared.output.result import FilesAndSpace, TextOnly
from janitor.core import Amount
from janitor.core.control import Control
from janitor.inventory import largest_files
from janitor.inventory.rows import Row, Sort
from janitor.inventory.usage import Usage

FEW_PATHS = 5
_LEAST_SHARE = 0.02


class Large(Struct, frozen=True):
    path: str
    amount: FilesAndSpace
    name: TextOnly[str]  # The path from the job's directory. A directory's ends in a slash.


class Largest(Struct, frozen=True):
    files: list[Large] = field(default_factory=list, name="largest_files")
    directories: list[Large] = field(default_factory=list, name="largest_directories")

    @classmethod
    def of(cls, job: Row, directory: str, usage: Usage, control: Control, sort: Sort) -> Self:
        """This lists all of the job's files again, so call it only for a few jobs."""

        def large(row: Row, ending: str = "") -> Large:
            return Large(row.key, row.amount, row.key.removeprefix(f"{directory}/") + ending)

        files = largest_files.files(usage, FEW_PATHS, control, jobs=[job])
        directories = largest_files.directories(usage, control, sort, jobs=[job])[:FEW_PATHS]
        return cls([large(row) for row in files], [large(row, "/") for row in directories])

    def worth_naming(self, total: Amount, sort: Sort, most: int = FEW_PATHS) -> list[Large]:
        """The largest one, and those that are not tiny beside `total`."""
        of_several = [each for each in self.directories if each.amount.files > 1]
        ranked = sorted([*of_several, *self.files], key=lambda each: -sort.of(each.amount))[:most]
        least = sort.of(total) * _LEAST_SHARE
        return ranked[:1] + [each for each in ranked[1:] if sort.of(each.amount) > least]
