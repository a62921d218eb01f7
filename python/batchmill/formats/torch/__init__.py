"""The files that torch.save writes."""
