"""All that an adapter with tables of its own may use of the store. It is not public."""

from continuity.db.transactions import Transaction as Transaction
from continuity.models.base import PayloadManager as PayloadManager
from continuity.store.adapters import gateway as gateway
from continuity.store.adapters.rows import IdentityRows as IdentityRows
from continuity.store.adapters.rows import PrefixRows as PrefixRows
from continuity.store.context import Context as Context
from continuity.store.dispatch import perform as perform
from continuity.store.storage import codec as codec
from continuity.store.storage.adapter_tables import AdapterApp as AdapterApp
from continuity.store.storage.adapter_tables import AdapterRow as AdapterRow
from continuity.store.storage.adapter_tables import AdapterTable as AdapterTable
from continuity.store.storage.adapter_tables import RowKey as RowKey
from continuity.store.storage.adapter_tables import Surplus as Surplus
from continuity.store.storage.adapter_tables import register as register
from continuity.store.storage.versions import reading as reading
