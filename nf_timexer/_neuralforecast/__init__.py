"""All that leans on NeuralForecast's private names. No other folder may use one."""
