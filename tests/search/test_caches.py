import threading
from functools import partial

from crosscam import Store, forget
from crosscam.matching.records import Matching
from crosscam.search.index import Index
from crosscam.search.vectors import stored_vectors
from tests.programs import wait_until
from tests.store.sites import update, whole, write_site


def test_a_search_that_overlaps_forget_leaves_no_index_of_the_forgotten(tmp_path):
    write_site(tmp_path, [update()], Matching([whole(update(), 1)]), cameras=["gate"])
    cache, has_read = tmp_path / "search", threading.Event()
    cache.mkdir()

    def search_slowly():
        with Store.reading(tmp_path) as store, store.transaction():
            index = Index.build(store, "person", partial(stored_vectors, store))
            has_read.set()
            wait_until(lambda: not cache.exists())
            index.save(cache / "person.index")

    search = threading.Thread(target=search_slowly)
    assert forget(tmp_path, [1], confirm=lambda _: search.start() or has_read.wait(60))
    search.join()
    assert not cache.exists()
