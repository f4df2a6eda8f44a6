"""Help for profiles that the learned relation serves badly, because it expects whole histories.

Three plainer signals stand in: what the same people like (kin), attributes (resemblance), and popularity.
"""

import numpy as np

from fuzzrec.arrays import Bools, Floats, Ints, Rows
from fuzzrec.kernels.scoring import add_block, contributions, spread, spread_dense
from fuzzrec.models.explanation import Evidence
from fuzzrec.models.hybrid.relation import most_rated
from fuzzrec.models.likeness import Likeness
from fuzzrec.models.popular import popularity_term

ESTABLISHED = 20
"""The help fades to nothing at this many ratings."""
KINSHIP = 0.25
RESEMBLANCE = 0.3
POPULARITY = 0.25
SHORTLIST = 8192
"""Among over twice as many rated items, a list looks for resemblance only in these, where it counts most."""


class HeadStart:
    def __init__(
        self, kin: Rows, counts: Ints, popularity: Floats, likeness: Likeness | None, for_similar: bool
    ) -> None:
        self.kin, self.counts, self.popularity, self.likeness = kin, counts, popularity, likeness
        self.prior = 0 if for_similar else POPULARITY
        self.shortlist: Ints = np.arange(len(counts))
        self.toward = likeness
        if likeness and not for_similar and np.count_nonzero(counts) > 2 * SHORTLIST:
            self.shortlist = most_rated(counts, SHORTLIST)
            self.toward = likeness.toward(self.shortlist)
        # Resemblance counts for more in a well liked item, but for something in any. It matters less
        # to "what is like this?" than to "what would I like?".
        power, damping = (0.15, 3) if for_similar else (0.5, 1)
        self.standing = np.zeros(len(counts), np.float32)
        self.standing[self.shortlist] = (popularity[self.shortlist] + 0.003) ** power / damping

    def add_to(self, scores: Floats, appeal: Rows) -> None:
        if not len(rows := np.flatnonzero(self._needed(appeal))):
            return
        kinship, resemblance, prior = self._weights(appeal.take(rows))
        spread(kinship.placed(rows, len(scores)), self.kin, scores)
        spread_dense(Rows.dense(prior[:, None]).placed(rows, len(scores)), self.popularity[None], scores)
        if self.toward:
            add_block(self.toward.spread(resemblance), rows, self.shortlist, self.standing, scores)

    def evidence(self, parts: Floats, appeal: Rows, targets: Ints) -> Evidence:
        """The relation's parts for one profile, with these signals' added."""
        if not self._needed(appeal)[0]:
            return Evidence(parts)
        kinship, resemblance, prior = self._weights(appeal)
        parts = parts + contributions(kinship, self.kin, targets, len(self.counts))
        if self.likeness:
            pairs = np.tile(appeal.column, len(targets)), np.repeat(targets, len(appeal.column))
            alike = self.likeness.pairs(*pairs).reshape(parts.shape)
            parts += alike * resemblance.value * self.standing[targets, None]
        return Evidence(parts, (popularity_term(self.popularity[targets], prior[0]),))

    def _needed(self, appeal: Rows) -> Bools:
        """Which profiles are short, or hold an item that nobody had rated when the relation was learned."""
        needed = appeal.sizes < ESTABLISHED
        if not (counts := self.counts[appeal.column]).all():
            needed[appeal.row[counts == 0]] = True
        return needed

    def _weights(self, appeal: Rows) -> tuple[Rows, Rows, Floats]:
        """Each rating's weight for kin and for resemblance, and each profile's for popularity."""
        row, counts = appeal.row, self.counts[appeal.column]
        newness = np.maximum(1 - appeal.sizes / ESTABLISHED, 0)
        weights = appeal.value * np.where(counts > 0, newness[row], 1) / np.sqrt(appeal.sizes[row])
        weights[weights < 0] *= 3  # A dislike must outweigh the lift that its relatives get from popularity.
        # The fewer ratings an item has, the less its kin mean and the more its attributes must say.
        known = counts / (counts + 10)
        kinship, resemblance = KINSHIP * known * weights, RESEMBLANCE * (5 - 4 * known) * weights
        # With nothing liked the scores stay 0, and the list is openly the popular one.
        prior = self.prior * newness * (appeal.peaks() > 0)
        return appeal.holding(kinship), appeal.holding(resemblance), prior.astype(np.float32)
