import os
from contextlib import closing

import pytest

from catalog.errors import StatementError
from policy.sql.definitions import Column
from server.formats.writer import ResultFormat, Sink
from server.formats.writers import writer_for
from server.ipc.variables import style_of
from server.pgtypes.rows import batch_from_rows


def test_workbooks_of_one_engine_share_a_limit_on_disk(tmp_path):
    sink, batch = Sink(len, scratch=str(tmp_path)), batch_from_rows(["INTEGER"], [[1]])
    with closing(writer_for([Column("n", "INTEGER")], ResultFormat("xlsx"), style_of({}), sink)) as writer:
        writer.write(batch)
        (tmp_path / "xlsx-other").mkdir()
        (sheet := tmp_path / "xlsx-other" / "sheet").touch()
        os.truncate(sheet, 2**31 + 1)  # The file is sparse.
        with pytest.raises(StatementError, match="too many large workbooks"):
            writer.write(batch)
