"""The default model under its fixed rules, slowly and with dense tables. Rows are users, columns items."""

import numpy as np

from tests.reference import formulas


def jaccard(sets):
    return np.array([[len(a & b) / len(a | b) for b in sets] for a in sets])


def appeal(likings):
    """At a sharpness of 1, for whole stars."""
    return np.select([likings == 0, likings == 0.25], [-0.25, -0.1], np.nan_to_num(likings))


def memberships(likings):
    sizes = (~np.isnan(likings)).sum(axis=1)
    return np.nan_to_num(likings) * (sizes / (sizes @ sizes / sizes.sum()))[:, None] ** -0.15


def audience_links(x):
    cosines = x.T @ x / np.sqrt((x**2).sum(axis=0) + 5)
    np.fill_diagonal(cosines, 0)
    return np.array([(row / (row.max() or 1)) ** 2 for row in cosines])


def new_item_links(similarity, counts, relation):
    """Each item with under 20 ratings is regressed on the other rated items, through their attributes."""
    links, rated = np.zeros(similarity.shape), np.flatnonzero(counts)
    similarity = similarity + 0.3
    modest = min(np.median(counts[rated]), 20) / 2
    for item in np.flatnonzero(counts < 20):
        others = rated[rated != item]
        mix = np.linalg.solve(
            similarity[np.ix_(others, others)] + 2 * np.eye(len(others)), similarity[others, item]
        )
        if not counts[item]:
            mix = 0.5 * mix + 0.7 * relation[np.ix_(others, others)] @ mix
        links[others, item] = mix * (1 - counts[item] / 20) * modest / counts[rated].mean()
    return links


def spread(weights, links):
    """A dislike times a negative link counts for nothing."""
    return np.maximum(weights, 0) @ links + np.minimum(weights, 0) @ np.maximum(links, 0)


def scores(likings, similarity, person, ridge):
    """For one person's likings. NaN stands for no rating."""
    x, counts, length = memberships(likings), (~np.isnan(likings)).sum(axis=0), (~np.isnan(person)).sum()
    relation = formulas.ridge_on_the_rest(x, ridge * np.sqrt((x**2).sum(axis=0) + 1))
    popularity = np.where(likings > 0.5, likings, 0).mean(axis=0)
    pull, known, standing = appeal(person), counts / (counts + 10), np.sqrt(popularity + 0.003)
    cold = np.where(pull < 0, 3, 1) * pull / np.sqrt(length)
    cold_start = (
        0.25 * (cold * known) @ audience_links(x)
        + 0.3 * (cold * (5 - 4 * known) * (counts > 0)) @ similarity * standing
        + 0.25 * popularity
    )
    new_likes = 1.5 * (cold * (counts == 0)) @ similarity * standing
    linked = spread(pull, relation) + spread(pull, new_item_links(similarity, counts, relation))
    return linked + new_likes + max(1 - length / 20, 0) * cold_start


def takagi_sugeno(value, length, peaks, lengths, effects):
    """One signal's effect: every rule's, times how far it fires."""

    def triangle(x, corners, number):
        return np.interp(x, corners, np.arange(len(corners)) == number)

    return sum(
        triangle(length, lengths, h) * triangle(value, [peaks[0], 0, *peaks[1:]], v + (v > 0)) * effects[h][v]
        for h in range(len(lengths))
        for v in range(len(peaks))
    )


def factor_step(rated, deviations, other):
    """One side's vectors under variational Bayes, given the other side; then the noise and the prior."""
    rank, noise = other.means.shape[1], float(other.noise)
    moments = np.zeros((len(other.means), rank, rank))
    moments[:, *np.tril_indices(rank)] = other.moments
    moments += np.tril(moments, -1).transpose(0, 2, 1)
    means, covariances, traits, errors = [], [], [], []
    for marks, row in zip(rated, deviations, strict=True):
        own = np.flatnonzero(marks)
        habit = other.habits[own].sum(axis=0)
        traits.append([*habit / np.linalg.norm(habit), np.log1p(len(own)) - 4, 1])
        prior_precision = other.precision.astype(float) / noise
        covariance = np.linalg.inv(prior_precision + moments[own].sum(axis=0) / noise)
        mean = covariance @ (
            prior_precision @ (traits[-1] @ other.prior) + row[own] @ other.means[own] / noise
        )
        square = covariance + np.outer(mean, mean)
        errors += [
            row[j] ** 2 - 2 * row[j] * mean @ other.means[j] + np.sum(square * moments[j]) for j in own
        ]
        means.append(mean)
        covariances.append(covariance)
    means, covariances, traits = map(np.array, (means, covariances, traits))
    weight = np.minimum(rated.sum(axis=1), 100) / 100
    prior = np.linalg.solve(traits.T * weight @ traits + np.eye(traits.shape[1]), traits.T * weight @ means)
    rest = means - traits @ prior
    spread = np.average(covariances + rest[:, :, None] * rest[:, None], axis=0, weights=weight)
    precision = np.mean(errors) * np.linalg.inv(spread + 1e-4 * np.trace(spread) * np.eye(rank))
    squares = (covariances + means[:, :, None] * means[:, None])[:, *np.tril_indices(rank)]
    return means, squares, np.mean(errors), prior, precision
