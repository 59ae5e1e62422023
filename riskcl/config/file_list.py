"""A section whose `file` may be a list."""

from __future__ import annotations

from typing import Annotated

from pydantic import BeforeValidator

from riskcl.config.table_file import TableFile, TableOptions, as_list

Files = Annotated[tuple[TableFile, ...], BeforeValidator(as_list)]


class FileList(TableOptions):
    """The section's table options serve every file."""

    file: Files

    @property
    def options_set(self) -> set[str]:
        return self.model_fields_set & set(TableOptions.model_fields)

    @property
    def files(self) -> list[TableFile]:
        """Each with the section's options. Its own come first, entry by entry where an option is a table."""
        return [file.model_copy(update=self._options_of(file)) for file in self.file]

    def _options_of(self, file: TableFile) -> dict[str, object]:
        options: dict[str, object] = {}
        for key in self.options_set:
            if isinstance(shared := getattr(self, key), dict):
                options[key] = shared | getattr(file, key)
            elif key not in file.model_fields_set:
                options[key] = shared
        return options
