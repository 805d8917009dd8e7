"""How many attributes vary without a rule, given the mean and the spread of that number."""

import math
from functools import cache


def spread_limits(most: int, mean: float) -> tuple[float, float]:
    """Returns the least and greatest standard deviation of a count from 0 to `most`."""
    fraction = mean % 1
    return math.sqrt(fraction * (1 - fraction)), math.sqrt(mean * (most - mean))


@cache
def count_weights(most: int, mean: float, spread: float) -> tuple[float, ...]:
    """Returns the probability of each count from 0 to `most`.

    A clipped normal distribution would move the mean with the spread. This one keeps both
    exact where they can be reached, and otherwise comes as close as it can: it blends the
    binomial distribution with the narrowest or the widest one of the same mean.
    """
    counts = range(most + 1)
    if not 0 < mean < most or most == 1:
        return tuple(max(0.0, 1 - abs(count - min(mean, most))) for count in counts)
    share = mean / most
    binomial = [math.comb(most, k) * share**k * (1 - share) ** (most - k) for k in counts]
    variance = mean * (1 - share)
    least, greatest = spread_limits(most, mean)
    if spread**2 < variance:
        extreme, limit = [max(0.0, 1 - abs(count - mean)) for count in counts], least
    else:
        extreme, limit = [1 - share, *[0.0] * (most - 1), share], greatest
    gap = limit**2 - variance
    blend = min(1.0, (spread**2 - variance) / gap) if gap else 0.0
    return tuple((1 - blend) * b + blend * e for b, e in zip(binomial, extreme, strict=True))
