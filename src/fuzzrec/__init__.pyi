# The public names. lazy-loader reads this file too, so a new name needs only a line here.
from .compute import using as using
from .data.dataset import Dataset as Dataset
from .errors import FuzzrecError as FuzzrecError
from .evaluation.comparison import evaluate as evaluate
from .evaluation.splits import split as split
from .evaluation.studies import reproduce as reproduce
from .evaluation.tuning import tune as tune
from .explain.explanation import Explanation as Explanation
from .fuzzy.partition import Partition as Partition
from .fuzzy.scale import Scale as Scale
from .io.reading import read as read
from .models.base import Model as Model
from .models.content import Content as Content
from .models.hybrid import Hybrid as Hybrid
from .models.loading import load as load
from .models.neighbors import ItemNeighbors as ItemNeighbors
from .models.neighbors import UserNeighbors as UserNeighbors
from .models.popular import Frequent as Frequent
from .models.popular import Popular as Popular
from .models.popular import Trending as Trending
from .models.presets import model as model
from .similarity.co_ratings import CoRatings as CoRatings
from .similarity.sets import SetPairs as SetPairs

__version__: str
