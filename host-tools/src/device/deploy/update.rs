//! Replacing the image of a running device.

use std::cell::Cell;
use std::time::Duration;

use tazzina::SelfTest;
use tazzina::image::{Header, SectionTag};
use tazzina::link::{CHUNK_BYTES, PortType, Reply, Request, Update, Verify};
use tazzina::signing::Manifest;
use tazzina::slots::Options;

use super::status::{self, Snapshot};
use crate::Result;
use crate::base::image_file::ImageFile;
use crate::base::progress;
use crate::base::stream::has_stream;
use crate::device::link::{Identity, Link, TIMEOUT, unexpected};
use crate::device::{expect_runnable, timeout_for};

/// Sends the image and makes it current. After a reset, it starts again unless the image is there.
pub fn send(link: &mut Link, device: &Snapshot, image: &ImageFile, options: Options) -> Result<()> {
    expect_suited(device, image, options)?;
    let checksum = Header::parse(image.bytes())?.checksum;
    if let Some(running) = device.running.as_ref().filter(|it| it.image.checksum == checksum) {
        log::info!("the device runs this image already");
        return if running.trial && !options.trial { confirm(link, device) } else { Ok(()) };
    }
    if device.is_old_firmware() && !options.new_interface {
        log::warn!("the firmware is too old to check that the inputs and outputs stay the same");
    }
    let is_there = |held| held == Some(checksum);
    until(link, device, is_there, |link| {
        if !device.is_old_firmware() && !options.new_interface {
            expect_same_interface(link, image)?;
        }
        let is_signed = image.image().section(SectionTag::SIGNATURE).is_ok();
        if device.floor.is_some() && is_signed && Manifest::find(image.bytes()).is_none() {
            first_pass(link, image.bytes())?;
        }
        // Old firmware knows only the plain step, and takes any interface.
        let is_plain = options == Options::default() || device.is_old_firmware();
        stream(link, "Sending", image.bytes(), |index, chunk| {
            Request::Update(match index {
                0 if is_plain => Update::Begin(chunk),
                0 => Update::BeginWith(options, chunk),
                _ => Update::Append(chunk),
            })
        })?;
        let _spinner = progress::spinner("Checking");
        perform(link, Request::Update(Update::Commit), TIMEOUT + timeout_for(&image.model()?))
    })
}

/// Makes the previous image current.
pub fn roll_back(link: &mut Link, device: &Snapshot) -> Result<()> {
    // Nothing here says how long that image's self-test takes.
    const SLOWEST_SELF_TEST: Duration = Duration::from_secs(120);
    until(
        link,
        device,
        |held| held != device.identity.image,
        |link| perform(link, Request::Update(Update::RollBack), SLOWEST_SELF_TEST),
    )
}

/// Keeps the image that is on trial. It is an error if the device has gone back from it.
pub fn confirm(link: &mut Link, device: &Snapshot) -> Result<()> {
    expect_trials(device)?;
    let too_late = || {
        error!("the trial is over: the device has gone back to its previous image").help(
            "a trial lasts for one start; send the image again, and confirm it before a second",
        )
    };
    match (&device.running, &device.spare) {
        (None, _) => refuse!("the device holds no image"; "send one with `tazzina update IMAGE`"),
        (Some(running), Some(spare)) if spare.trial && !running.trial => return Err(too_late()),
        _ => {}
    }
    link.surviving_resets(
        |restarted| (restarted.image == device.identity.image).then_some(()).ok_or_else(too_late),
        |link| perform(link, Request::Update(Update::Confirm), TIMEOUT),
    )
}

/// Refuses an image that the device is sure to refuse, before it gives up its previous one.
fn expect_suited(device: &Snapshot, image: &ImageFile, options: Options) -> Result<()> {
    let (_, opened) = (image.model()?, image.image());
    if device.has_slots == Some(false) {
        refuse!("the {} has no slots", device.identity.board; "use `tazzina flash`");
    }
    if options.trial {
        expect_trials(device)?;
    }
    if SelfTest::open(&opened).is_err() {
        refuse!("the image has no self-test, which an update needs"; "use `tazzina flash`");
    }
    if Manifest::find(image.bytes()).is_some_and(|manifest| !manifest.describes(&opened)) {
        refuse!("the image was altered after it was signed"; "build it again with --sign");
    }
    expect_runnable(&device.identity, image)
}

fn expect_trials(device: &Snapshot) -> Result<()> {
    if device.is_old_firmware() {
        refuse!(
            "the {}'s firmware is too old for trials", device.identity.board;
            "update without --trial, or put this tool's firmware on with `tazzina flash`"
        );
    }
    Ok(())
}

fn expect_same_interface(link: &mut Link, image: &ImageFile) -> Result<()> {
    let (running, offered) =
        (status::interface(link)?, Vec::from_iter(PortType::all(&image.model()?)));
    // As on the device, axes of length 1 do not count.
    let essence = |port: &PortType| {
        (
            port.is_output,
            port.dtype,
            Vec::from_iter(port.shape.iter().copied().filter(|&it| it != 1)),
        )
    };
    // A stream's own input does not count either. The device compares its preparation instead.
    let is_stream = has_stream(&image.image());
    let counts = |port: &&PortType| port.is_output || !is_stream;
    let [own, new] = [&running, &offered].map(|ports| ports.iter().filter(counts).map(essence));
    if !running.is_empty() && own.ne(new) {
        refuse!(
            "the model's inputs or outputs differ: it {}, and the running one {}",
            describe(&offered), describe(&running);
            "if the application is ready for that, give --new-interface"
        );
    }
    Ok(())
}

fn describe(ports: &[PortType]) -> String {
    let [inputs, outputs] = [false, true].map(|is_output| {
        let ports = ports.iter().filter(|port| port.is_output == is_output);
        Vec::from_iter(ports.map(|port| format!("{} {}", port.dtype, port.shape))).join(" + ")
    });
    format!("takes {inputs} and gives {outputs}")
}

/// Has the device verify an image that has no manifest, so that it will erase for it.
fn first_pass(link: &mut Link, image: &[u8]) -> Result<()> {
    let signature = &image[image.len().saturating_sub(ed25519_dalek::SIGNATURE_LENGTH)..];
    perform(link, Request::Verify(Verify::Signature(signature)), TIMEOUT)?;
    stream(link, "Verifying", image, |_, chunk| Request::Verify(Verify::Append(chunk)))?;
    perform(link, Request::Verify(Verify::Approve), TIMEOUT)
}

/// Sends bytes in chunks, each in the request that is made of its index and itself.
fn stream<'a>(
    link: &mut Link,
    doing: &str,
    bytes: &'a [u8],
    request: impl Fn(usize, &'a [u8]) -> Request<'a>,
) -> Result<()> {
    let bar = progress::bar(doing, bytes.len());
    for (index, chunk) in bytes.chunks(CHUNK_BYTES).enumerate() {
        perform(link, request(index, chunk), TIMEOUT)?;
        bar.inc(chunk.len() as u64);
    }
    Ok(())
}

/// Does `change` unless the device's image `is_wanted` already, as it may be after a reset.
fn until(
    link: &mut Link,
    device: &Snapshot,
    is_wanted: impl Fn(Option<u32>) -> bool,
    change: impl Fn(&mut Link) -> Result<()>,
) -> Result<()> {
    let held = Cell::new(device.identity.image);
    let note = |restarted: &Identity| {
        held.set(restarted.image);
        Ok(())
    };
    link.surviving_resets(note, |link| if is_wanted(held.get()) { Ok(()) } else { change(link) })
}

fn perform(link: &mut Link, request: Request<'_>, timeout: Duration) -> Result<()> {
    if link.ask(request, timeout)? == Reply::Done { Ok(()) } else { Err(unexpected()) }
}

#[cfg(test)]
mod tests {
    use tazzina::link::{self, Hello, KernelSet, Receiver};

    use super::*;
    use crate::device::link::Transport;

    const IMAGE: &[u8] = include_bytes!("../../../../tests/frozen/images/name-and-manifest.bin");

    /// Firmware that knows only the first release's requests, and keeps whatever it is sent.
    #[derive(Default)]
    struct OldFirmware {
        receiver: Receiver,
        answers: Vec<u8>,
        spare: Vec<u8>,
        image: Option<u32>,
    }

    impl Transport for OldFirmware {
        fn send(&mut self, frame: &[u8]) {
            frame.iter().for_each(|&byte| _ = self.receiver.push(byte));
            let (sequence, request) = self.receiver.frame();
            let reply = match request.unwrap() {
                Request::Hello => Reply::Hello(Hello {
                    protocol: 1,
                    build: 0,
                    board: "old",
                    core: "cortex-m0",
                    clock_hz: 1,
                    kernels: KernelSet::of(tazzina::kernel::ALL),
                    image_room: 1000,
                    arena_room: 1000,
                    image: self.image,
                }),
                Request::Update(Update::Begin(bytes) | Update::Append(bytes)) => {
                    self.spare.extend(bytes);
                    Reply::Done
                }
                Request::Update(Update::Commit) => {
                    assert_eq!(self.spare, IMAGE);
                    self.image = Some(Header::parse(IMAGE).unwrap().checksum);
                    Reply::Done
                }
                _ => Reply::Refused(b"the request needs newer firmware"),
            };
            self.answers.extend(link::encode(sequence, &reply, &mut [0; _]).unwrap());
        }

        fn receive(&mut self, mut buffer: &mut [u8]) -> Result<usize> {
            Ok(std::io::Write::write(&mut buffer, &std::mem::take(&mut self.answers))?)
        }
    }

    #[test]
    fn old_firmware_takes_updates_but_no_trials() {
        let image = ImageFile::from_bytes(IMAGE).unwrap();
        for new_interface in [false, true] {
            let link = &mut Link::new(Box::<OldFirmware>::default(), None);
            let device = Snapshot::take(link).unwrap();
            let trial = send(link, &device, &image, Options { trial: true, new_interface });
            for refusal in [trial, confirm(link, &device)] {
                assert!(refusal.unwrap_err().to_string().contains("too old for trials"));
            }
            send(link, &device, &image, Options { trial: false, new_interface }).unwrap();
            let running = Snapshot::take(link).unwrap().running.unwrap();
            assert_eq!(running.image.checksum, Header::parse(IMAGE).unwrap().checksum);
        }
    }
}
