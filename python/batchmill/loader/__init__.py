"""The loader: which rows make each batch, from which pool, and where a run stands."""
