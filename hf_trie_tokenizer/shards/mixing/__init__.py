"""What `PackedDataset` is made of: its sources, their blend, and the shuffle of each."""
