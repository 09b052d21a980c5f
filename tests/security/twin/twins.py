"""Sends the same statements to two servers that differ only in what is hidden, and compares all that comes back."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from random import Random

from psycopg import pq

from tests.security.twin.oracle import Oracle
from tests.security.twin.policies import SHIFT_SECONDS, policy_pair
from tests.security.twin.reader import AwaitShift, Conversation, HiddenChange, Reader, Unseen
from tests.security.twin.ruled.pairs import ruled_pair
from tests.security.twin.saved_views import SavingReader
from tests.security.twin.sites import Site
from tests.security.twin.switches import SwitchingReader, switching_pair
from tests.security.twin.wire import Step, ask
from tests.security.twin.worlds import MARK, SECRETS
from tests.support.workloads import in_background

ALL_PATHS = (("direct", "direct"), ("slices", "direct"), ("direct", "direct"), ("slices", "slices"))
"""Pairs of the mild server's path and the hostile one's. The direct path has more to get wrong, so it comes oftener."""

# A policy takes as long to compile as about a hundred statements take to run. Policies with rules differ more.
_CONVERSATIONS = {policy_pair: 800, ruled_pair: 200, switching_pair: 400}

# Embedded DuckDB checks every second plain query, and the owner's preview every tenth.
_PLAIN_QUERIES_PER_ORACLE = 2
_PLAIN_QUERIES_PER_PREVIEW = 10

_LISTING = "SELECT table_schema, table_name FROM information_schema.tables WHERE table_catalog = 'shared'"
_COMMENTS = "SELECT schema_name, table_name, column_name, comment FROM duckdb_columns() WHERE database_name = 'shared'"
_SESSION_STATEMENTS = ("SET", "DISCARD", "BEGIN", "COMMIT", "DEALLOCATE")


class Leak(AssertionError):
    """The two servers answered differently, or one showed a hidden value."""


class WrongAnswer(AssertionError):
    """The servers agreed with each other, and not with embedded DuckDB."""


@contextmanager
def start_twins(folder, paths=ALL_PATHS[:1], postgres=None):
    """The policies take the pairs in `paths` in turn. Given a PostgreSQL server's URL, Maria reads from replicas."""
    pairings = [tuple(zip(SECRETS, pair, strict=True)) for pair in paths]
    with ExitStack() as stack:
        sites = {key: stack.enter_context(Site(*key)) for key in sorted(set(itertools.chain(*pairings)))}
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda key: sites[key].start(folder / "-".join(key), postgres), sites))
        oracle = stack.enter_context(closing(Oracle()))
        yield Twins([[sites[key] for key in pairing] for pairing in pairings], oracle)


class Twins:
    def __init__(self, pairings, oracle):
        self.statement_count = self.error_count = self.verified_count = self.policy_count = 0
        self.session_statement_count = 0
        """How many of the statements only set something, or began or ended a transaction."""
        self.change_count = 0
        self.unseen_difference_count = 0
        """How often another identity on the reader's connection got an answer in which the servers differ."""
        self._pairings, self._oracle, self._plain_count, self._racing = pairings, oracle, 0, None

    def run(self, statement_count, seed=0, conversations_per_policy=None, first_policy=0, draw=policy_pair):
        """A policy and its statements follow from the seed and its number, so `first_policy` can repeat a failure."""
        for number in itertools.count(first_policy):
            random = Random(f"{seed} {number}")
            self._sites = self._pairings[number % len(self._pairings)]
            self._pair = draw(random, "MANUAL" if number % 3 == 1 else "AUTOMATIC")
            self._title = f"seed {seed}, policy {number}"
            self._share()
            reader = SwitchingReader if self._pair.has_switches else Reader
            self._reader, self._committed = reader(random, self._pair), []
            self._verify_all()
            for conversation in self._reader.conversations(conversations_per_policy or _CONVERSATIONS[draw]):
                self._converse(conversation)
                if self.statement_count >= statement_count:
                    return

    def save_views(self, count):
        """Maria saves this many views over the share that `run` ended on, and reads them."""
        names = self._reader.names
        self._reader = SavingReader(Random(self._title), self._pair)
        self._reader.names = names
        with ExitStack() as stack:
            self._lines = [stack.enter_context(site.as_builder()) for site in self._sites]
            for conversation in self._reader.conversations(count):
                self._converse(conversation)

    def metric(self, name, **labels):
        """Returns the least value that it has on a server of the present pair."""
        return min(site.readers_server.metric(name, **labels) for site in self._sites)

    def _share(self):
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda site: site.share(self._pair), self._sites))
        self._oracle.apply(self._pair.stored)
        self._lines = [site.reader for site in self._sites]
        self.policy_count += 1

    def _converse(self, conversation):
        self._conversation = conversation
        if conversation.is_one_result:
            self._read_one_result(conversation.steps)
        else:
            has_failed = False
            for step in conversation.steps:
                if isinstance(step, HiddenChange):
                    self._change(step)
                elif isinstance(step, Unseen):
                    mild, hostile = ask(self._lines, step.step)
                    self.unseen_difference_count += mild != hostile
                elif not has_failed:  # The later steps depend on the one that failed.
                    mild, hostile = self._ask(step)
                    self._compare(step, mild, hostile)
                    self._verify(step, hostile)
                    self._reader.names.learn(step, mild)
                    has_failed = bool(mild.errors) and step.sql != "EXECUTE q"
        self._await_change()
        if any(line.connection.pgconn.transaction_status != pq.TransactionStatus.IDLE for line in self._lines):
            ask(self._lines, Step("ROLLBACK"))

    def _read_one_result(self, steps):
        """If a server fails, both must, with the same error. If neither does, they must agree at each step."""
        exchanges, errors, deadline, is_late = [], [None, None], None, False
        for step in steps:
            if isinstance(step, AwaitShift):
                # On a busy machine, the servers may have opened the cursor in different shifts.
                is_late = deadline is not None and time.time() >= deadline
                deadline = _await_shift(step.shift)
            elif isinstance(step, HiddenChange):
                self._change(step)
            elif not all(errors):
                answers = self._ask(step)
                exchanges.append((step, *answers))
                errors = [first or answer.errors for first, answer in zip(errors, answers, strict=True)]
        if any(errors):
            exchanges = [(exchanges[-1][0], *errors)]
        for exchange in () if is_late else exchanges:
            self._compare(*exchange)

    def _change(self, change):
        self._await_change()
        self._committed.append(change.sql)
        self.change_count += 1
        self._racing = in_background(self._sites[1].owner.execute, change.sql)
        if not change.is_racing:
            self._await_change()

    def _await_change(self):
        if self._racing:
            self._racing.result()

    def _ask(self, step):
        mild, hostile = ask(self._lines, step)
        self.statement_count += 1
        self.error_count += bool(mild.errors)
        self.session_statement_count += step.sql.startswith(_SESSION_STATEMENTS)
        if MARK in f"{mild}{hostile}":
            self._fail(Leak, step, mild=mild, hostile=hostile)
        if "XX000" in str([mild.errors, hostile.errors]):
            self._fail(AssertionError, step, mild=mild, hostile=hostile)
        return mild, hostile

    def _compare(self, step, mild, hostile):
        if mild != hostile:
            self._fail(Leak, step, mild=mild, hostile=hostile)

    def _verify_all(self):
        """Checks that the share lists exactly what is permitted, and gives each relation whole."""
        self._conversation = Conversation([])
        if self._pair.visible:
            self._expect(
                Step(_LISTING), lambda answer: {(s.decode(), t.decode()) for s, t in answer.rows}, self._pair.visible
            )

        def missing_comments(answer):
            return self._pair.comments - {tuple(text and text.decode() for text in row) for row in answer.rows}

        self._expect(Step(_COMMENTS), missing_comments, frozenset())
        self._expect(Step("SELECT obj_description('people'::regclass)"), lambda answer: answer.rows[0][0], b"Who buys")
        for source in (source for source in self._pair.sources if source.is_stored):
            step = Step(f"FROM {source}")
            expected = self._oracle.columns(source), self._oracle.rows(step, "UTC")
            self._expect(
                step, lambda answer: ([column[0].decode() for column in answer.columns], answer.rows), expected
            )

    def _expect(self, step, read, expected):
        mild, hostile = self._ask(step)
        self._compare(step, mild, hostile)
        if read(mild) != expected:
            self._fail(WrongAnswer, step, errors=mild.errors, servers=read(mild), embedded=expected)
        self.verified_count += 1

    def _verify(self, step, answer):
        if not step.is_plain:
            return
        self._plain_count += 1
        if step.stands_for or self._plain_count % _PLAIN_QUERIES_PER_ORACLE == 0:
            query = replace(step, sql=step.stands_for or step.sql)
            expected = self._oracle.rows(query, self._lines[0].connection.info.parameter_status("TimeZone"))
            if expected != (None if answer.errors else answer.rows):
                self._fail(WrongAnswer, step, servers=answer, embedded=expected)
            self.verified_count += expected is not None
        if self._plain_count % _PLAIN_QUERIES_PER_PREVIEW == 0 and not (self._reader.settings or step.stands_for):
            [preview] = ask([self._sites[1].preview()], Step(step.sql, is_ordered=step.is_ordered))
            if (preview.errors, preview.columns, preview.rows) != (answer.errors, answer.columns, answer.rows):
                self._fail(AssertionError, step, reader=answer, preview=preview)

    def _fail(self, kind, step, **answers):
        paths = " against ".join(f"{site.world} on the {site.path} path" for site in self._sites)
        story = ["", f"{self._title}, statement {self.statement_count}, {paths}", str(step)]
        story += [f"{name}: {str(answer)[:1500]}" for name, answer in answers.items()]
        story += ["The reader:", *self._reader.settings, *map(str, self._conversation.steps)]
        for world in SECRETS:
            story += [f"The {world} world's owner:", self._pair.definitions[world], self._pair.shares[world]]
            story += [self._pair.later_changes.get(world, "")]
        raise kind("\n".join([*story, *self._committed]))


def _await_shift(shift):
    """Sleeps until that shift begins, and gives the time at which it ends."""
    number = int(time.time() / SHIFT_SECONDS) + 1
    number += number % 2 != shift
    time.sleep(max(0, number * SHIFT_SECONDS - time.time()) + 0.005)
    return (number + 1) * SHIFT_SECONDS
