"""Everything that leans on NeuralForecast's private API."""
