"""The walk-forward comparison of challengers with the champion."""
