//! Messages between the host and a device.
