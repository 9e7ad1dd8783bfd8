use tazzina::dataset::DatasetError;
use tazzina::kernel::Kernel;
use tazzina::link::{Page, Reply, Update};
use tazzina::slots::{SlotError, Slots};
use tazzina::{Error, Image};
use tazzina_firmware::adapter::{Adapter, Board, cpu};
use tazzina_firmware::arena::Arena;
use tazzina_firmware::settings::KERNELS;

use super::{FullImage, Standing, Store};

type Flash = <Board as Adapter>::Flash;
type Switch = fn(&mut Slots<Flash>, &[Kernel], &mut [&mut [u8]]) -> Result<(), SlotError>;

/// Two slots in the image area, so that the link can replace the image.
pub struct Slotted(Slots<Flash>);

impl Slotted {
    #[inline(never)] // Its copies must not stay on the stack.
    pub fn new(flash: Flash, _: cpu::areas::ImageArea) -> Self {
        let Ok(slots) = Slots::unstarted(flash) else {
            panic!("memory.image does not suit the chip's pages")
        };
        Self(slots)
    }

    fn switch(&mut self, arena: &mut Arena, switch: Switch) -> Result<(), SlotError> {
        arena.widen();
        arena.lend(|arena| switch(&mut self.0, KERNELS, arena))
    }

    #[inline(never)] // Its locals must not lie under a signature's check.
    fn spare<'p>(&self, page: &'p mut Page) -> Reply<'p> {
        Reply::Data(page.set(&self.0.spare()))
    }
}

impl Store for Slotted {
    fn start(&mut self) {
        cfg_select! {
            feature = "signing" => self.0.start_signed(&tazzina_firmware::settings::KEY),
            _ => self.0.start(),
        }
    }

    fn room(&self) -> usize {
        self.0.room()
    }

    fn open(&mut self) -> Result<(Image<'_>, impl FullImage), DatasetError> {
        match self.0.current() {
            Ok(image) => Ok((image, image)),
            Err(SlotError::Image(error)) => Err(error.into()),
            #[cfg(feature = "signing")]
            Err(SlotError::Signature(_)) => Err(super::untrusted()),
            Err(_) => Err(Error::NotAnImage.into()),
        }
    }

    fn standing(&self) -> Standing {
        Standing { has_slots: true, floor: self.0.floor(), is_on_trial: self.0.is_on_trial() }
    }

    #[cfg(feature = "signing")]
    #[inline(never)] // The pass is large, and an update needs the stack that it takes.
    fn verify(&mut self, conversation: &mut crate::conversation::Conversation) {
        use tazzina::link::{Request, Verify};
        use tazzina::signing::SignatureError;
        use tazzina::slots::FirstPass;

        #[inline(never)] // Its copies must not lie under the signature's check.
        fn start(
            slots: &Slots<Flash>,
            signature: &[u8],
            pass: &mut Option<FirstPass>,
        ) -> Result<(), SlotError> {
            let signature = signature.try_into().map_err(|_| SignatureError::Mismatch)?;
            slots.first_pass(signature).map(|started| *pass = Some(started))
        }

        let mut pass = None;
        conversation.answer_with(|request, page| {
            let Request::Verify(step) = request else { return None };
            let done = match step {
                Verify::Signature(bytes) => Some(start(&self.0, bytes, &mut pass)),
                Verify::Append(bytes) => pass.as_mut().map(|pass| pass.append(bytes)).map(Ok),
                Verify::Approve => pass.take().map(|pass| self.0.approve(pass)),
            };
            Some(reply(done.unwrap_or(Err(SlotError::NotBegun)), page))
        });
    }

    fn update<'p>(&mut self, step: Update<'_>, arena: &mut Arena, page: &'p mut Page) -> Reply<'p> {
        let done = match step {
            Update::Begin(bytes) => self.0.begin(bytes),
            Update::BeginWith(options, bytes) => self.0.begin_with(bytes, options),
            Update::Append(bytes) => self.0.append(bytes),
            Update::Commit => self.switch(arena, Slots::commit_in),
            Update::RollBack => self.switch(arena, Slots::roll_back_in),
            Update::Confirm => self.0.confirm(),
            Update::Spare => return self.spare(page),
        };
        reply(done, page)
    }
}

#[inline(never)]
fn reply(done: Result<(), SlotError>, page: &mut Page) -> Reply<'_> {
    match done {
        Ok(()) => Reply::Done,
        Err(error) => Reply::Refused(page.print(&format_args!("{error}{}", advice(error)))),
    }
}

fn advice(error: SlotError) -> &'static str {
    match error {
        SlotError::Older { .. } => "; build it with --sign and a higher --sequence",
        #[cfg(feature = "signing")]
        SlotError::Signature(_) => "; build it with --sign and this firmware's secret key",
        SlotError::SelfTest => "; `tazzina verify --qemu` finds the first layer that differs",
        SlotError::NoPrevious | SlotError::FailedTrial => {
            "; send the one that you want with `tazzina update IMAGE`"
        }
        SlotError::Interface => "; if the application is ready for that, give --new-interface",
        SlotError::OnTrial => "; end the trial with `tazzina update --confirm` or `--rollback`",
        SlotError::NeedsFirstPass => "; send it with a newer tazzina",
        _ => "",
    }
}
