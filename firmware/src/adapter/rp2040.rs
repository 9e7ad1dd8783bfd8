//! The Raspberry Pi Pico: the link is UART0 on GP0 and GP1, and the busy pin is the LED.

use rp2040_flash::flash::{flash_range_erase, flash_range_program};
use rp2040_hal::fugit::RateExtU32;
use rp2040_hal::gpio::bank0::Gpio25;
use rp2040_hal::gpio::{FunctionSioOutput, Pin, Pins, PullDown};
use rp2040_hal::uart::{DataBits, StopBits, UartConfig, UartPeripheral};
use rp2040_hal::{Clock, Sio, Watchdog, clocks, pac};
use tazzina::link::BAUD;

use super::flash::{Flash, Programmer};
use super::{Adapter, Parts};

#[unsafe(link_section = ".boot2")]
#[used]
static BOOT2: [u8; 256] = rp2040_boot2::BOOT_LOADER_W25Q080;

const CRYSTAL_HZ: u32 = 12_000_000;

pub struct Board;

impl Adapter for Board {
    type BusyPin = Pin<Gpio25, FunctionSioOutput, PullDown>;
    type Flash = Flash<BootRom>;

    const RECEIVE_INTERRUPT: Option<u16> = Some(pac::Interrupt::UART0_IRQ as u16);

    fn start() -> Parts<Self> {
        let mut chip = pac::Peripherals::take().unwrap();
        let (resets, mut watchdog) = (&mut chip.RESETS, Watchdog::new(chip.WATCHDOG));
        let (crystal, system, usb) = (chip.XOSC, chip.PLL_SYS, chip.PLL_USB);
        let clocks = clocks::init_clocks_and_plls(
            CRYSTAL_HZ,
            crystal,
            chip.CLOCKS,
            system,
            usb,
            resets,
            &mut watchdog,
        )
        .unwrap();
        let pins = Pins::new(chip.IO_BANK0, chip.PADS_BANK0, Sio::new(chip.SIO).gpio_bank0, resets);

        let wires = (pins.gpio0.into_function(), pins.gpio1.into_function());
        let settings = UartConfig::new(BAUD.Hz(), DataBits::Eight, None, StopBits::One);
        let serial = UartPeripheral::new(chip.UART0, wires, resets);
        serial.enable(settings, clocks.peripheral_clock.freq()).unwrap().enable_rx_interrupt();

        let busy_pin = pins.gpio25.into_push_pull_output();
        Parts { clock_hz: clocks.system_clock.freq().to_Hz(), busy_pin, flash: Flash::new() }
    }

    fn send(byte: u8) {
        while uart().uartfr().read().txff().bit() {}
        // SAFETY: any byte is valid data.
        uart().uartdr().write(|w| unsafe { w.data().bits(byte) });
    }

    fn receive() -> Option<u8> {
        (!uart().uartfr().read().rxfe().bit()).then(|| uart().uartdr().read().data().bits())
    }
}

fn uart() -> pac::UART0 {
    // SAFETY: the HAL's driver only set it up, and is gone.
    unsafe { pac::UART0::steal() }
}

/// Programs the flash through the boot ROM, from code in RAM.
pub struct BootRom;

const FLASH_START: usize = 0x1000_0000;

/// The ROM programs whole blocks of this many bytes. Programming ones changes nothing.
const BLOCK: usize = 256;

impl Programmer for BootRom {
    const PAGE: usize = 4096;

    unsafe fn erase(page: *mut u8) {
        let offset = (page.addr() - FLASH_START) as u32;
        // SAFETY: nothing reads flash meanwhile: interrupts are off, and there is no DMA and no
        // second core at work.
        critical_section::with(|_| unsafe { flash_range_erase(offset, Self::PAGE as u32, true) });
    }

    unsafe fn program(start: *mut u8, mut bytes: &[u8]) {
        let mut offset = start.addr() - FLASH_START;
        while !bytes.is_empty() {
            let (mut block, skipped) = ([0xFF; BLOCK], offset % BLOCK);
            let piece;
            (piece, bytes) = bytes.split_at(bytes.len().min(BLOCK - skipped));
            block[skipped..][..piece.len()].copy_from_slice(piece);
            let first = (offset - skipped) as u32;
            // SAFETY: as for erasing, and the block is in RAM.
            critical_section::with(|_| unsafe { flash_range_program(first, &block, true) });
            offset += piece.len();
        }
    }
}
