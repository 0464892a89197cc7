"""The model beside real children: their first words, Brown's morphemes, and their own speech."""
