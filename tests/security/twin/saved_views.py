"""Maria is a builder for a while, and reads the share through views that she saves in a database of her own."""

from dataclasses import replace

from tests.security.twin.reader import Conversation, Reader
from tests.security.twin.wire import Step, Way

_ABOUT_THE_VIEW = (
    "DESCRIBE mine.saved",
    "SELECT view_name, column_count, sql FROM duckdb_views() WHERE database_name = 'mine'",
    "SELECT column_name, data_type, comment FROM duckdb_columns() WHERE database_name = 'mine'",
    "CREATE OR REPLACE VIEW mine.above AS FROM mine.saved; FROM (SELECT 1 AS one), mine.above",
    "CREATE OR REPLACE TABLE mine.kept AS FROM mine.saved; FROM mine.kept",
)
_OVER_HIDDEN = ("FROM {hidden_table}", "FROM people, {hidden_table}", "SELECT {hidden_macro}(id) FROM people")


class SavingReader(Reader):
    def conversations(self, count):
        for _ in range(count):
            is_probe = self._random.random() < 0.15
            query = Step(self._text(self._random.choice(_OVER_HIDDEN))) if is_probe else self._query()
            way = self._random.choice([Way.SIMPLE, Way.EXTENDED])
            read = replace(query, sql="FROM mine.saved", way=way, is_ordered=False, stands_for=query.sql)
            about = Step(self._random.choice(_ABOUT_THE_VIEW))
            saving = Step(f"CREATE OR REPLACE VIEW mine.saved AS {query.sql}")
            yield Conversation([saving, *self._maybe_change(), read, about])
