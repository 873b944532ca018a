"""Figures. `kinds` builds each as a `Chart`. `drawing` draws one for print, and the page draws it on screen."""
