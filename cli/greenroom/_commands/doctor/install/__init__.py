"""The doctor's checks of the install and the machine."""
