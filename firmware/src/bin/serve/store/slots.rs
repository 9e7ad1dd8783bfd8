use tazzina::dataset::DatasetError;
use tazzina::link::{Page, Reply, Update};
use tazzina::slots::{SlotError, Slots};
use tazzina::{Error, Image};
use tazzina_firmware::adapter::{Adapter, Board, cpu};
use tazzina_firmware::arena::Arena;
use tazzina_firmware::settings::KERNELS;

use super::{Store, Whole};

type Flash = <Board as Adapter>::Flash;

/// Two slots in the image area, so that the link can replace the image.
pub struct Slotted(Slots<Flash>);

impl Slotted {
    pub fn new(flash: Flash, _: cpu::areas::ImageArea) -> Self {
        let slots = cfg_select! {
            feature = "signing" => Slots::open_signed(flash, tazzina_firmware::settings::KEY),
            _ => Slots::open(flash),
        };
        let Ok(slots) = slots else { panic!("memory.image does not suit the chip's pages") };
        Self(slots)
    }

    fn perform(&mut self, step: Update<'_>, arena: &mut Arena) -> Result<(), SlotError> {
        let switch = match step {
            Update::Begin(bytes) => return self.0.begin(bytes),
            Update::Append(bytes) => return self.0.append(bytes),
            Update::Commit => Slots::commit,
            Update::RollBack => Slots::roll_back,
        };
        arena.resize(arena.room());
        arena.lend(|arena| switch(&mut self.0, KERNELS, arena))
    }
}

impl Store for Slotted {
    fn room(&self) -> usize {
        self.0.room()
    }

    fn open(&mut self) -> Result<(Image<'_>, impl Whole), DatasetError> {
        match self.0.current() {
            Ok(image) => Ok((image, image)),
            Err(SlotError::Image(error)) => Err(error.into()),
            #[cfg(feature = "signing")]
            Err(SlotError::Signature(_)) => Err(super::untrusted()),
            Err(_) => Err(Error::NotAnImage.into()),
        }
    }

    fn update<'p>(&mut self, step: Update<'_>, arena: &mut Arena, page: &'p mut Page) -> Reply<'p> {
        match self.perform(step, arena) {
            Ok(()) => Reply::Done,
            Err(error) => Reply::Refused(page.print(&format_args!("{error}{}", advice(error)))),
        }
    }
}

fn advice(error: SlotError) -> &'static str {
    match error {
        SlotError::Older { .. } => "; build it with --sign and a higher --sequence",
        #[cfg(feature = "signing")]
        SlotError::Signature(_) => "; build it with --sign and this firmware's secret key",
        SlotError::SelfTest => "; `tazzina verify --qemu` finds the first layer that differs",
        SlotError::NoPrevious => "; send the one that you want with `tazzina update IMAGE`",
        _ => "",
    }
}
