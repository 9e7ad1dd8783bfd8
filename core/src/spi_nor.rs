//! A driver for SPI NOR flash.
