from rainfront.storage.domains import domain_now  # noqa: F401
from workers.watches.blindness import blind_watches, count_by_state  # noqa: F401
from workers.watches.editing import load_watch_files, save_watches  # noqa: F401
from workers.watches.ordering import order_evaluations  # noqa: F401
