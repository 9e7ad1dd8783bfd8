use super::strict_flash::{BYTES, Failure, PAGE, StrictFlash, Tear};
use super::*;
use crate::Aligned;
use crate::image::{self, Entry};
use crate::kernel::TABLE_8;
use crate::kernel::general::Repeat;
use crate::model::Port;
use crate::model::stored::{self, Head, Input, Place, Wiring};
use crate::tensor::{DType, Shape};

const KERNELS: &[Kernel] = &[TABLE_8];
const ARENA: usize = 16;

type Sections = Vec<(SectionTag, Vec<u8>)>;

fn encoded(value: &impl serde::Serialize) -> Vec<u8> {
    postcard::to_slice(value, &mut [0; 256]).unwrap().to_vec()
}

fn assemble(sections: &Sections) -> Vec<u8> {
    let entry = |(tag, bytes): &(_, Vec<u8>)| Entry { tag: *tag, length: bytes.len() };
    let fill = |index: usize, bytes: &mut [u8]| {
        bytes.copy_from_slice(&sections[index].1);
        Ok(())
    };
    let entries: Vec<_> = sections.iter().map(entry).collect();
    image::write(&mut [0; BYTES], &entries, fill).unwrap().to_vec()
}

/// A model that adds `addend` to each byte, and its self-test.
fn sections(addend: u8) -> Sections {
    let shape = Shape::new(&[ARENA]).unwrap();
    let wiring = Wiring { output: 0, scratch: 0, data_words: 64, inputs: 1 };
    let input = Input { place: Place::arena(0), shape };
    let body = encoded(&(wiring, input, Repeat { entries: 1, run: 1 }));
    let layers = encoded(&stored::Record { kernel: TABLE_8.id(), body: &body });
    let ports: &[_] = &[Port { name: "x", dtype: DType::U8, shape, quantisation: None, offset: 0 }];
    let head = Head { arena_bytes: ARENA, constant_bytes: 0, layers: &layers };
    let mut model = encoded(&(head, ports, ports));
    model.resize(model.len().next_multiple_of(image::ALIGNMENT), 0);
    model.extend((0..=255).map(|byte: u8| byte.wrapping_add(addend)));

    let mut sections = vec![(SectionTag::MODEL, model), (SectionTag(99), vec![addend; 250])];
    let flash = StrictFlash::holding(&assemble(&sections));
    let model = Model::open(&Image::open(flash.mapped()).unwrap(), KERNELS).unwrap();
    let test = SelfTest::record(&mut model.runner(&mut Aligned([0; ARENA]).0).unwrap(), 1);
    sections.push((SectionTag::SELF_TEST, encoded(&test.unwrap())));
    sections
}

fn adding(addend: u8) -> Vec<u8> {
    assemble(&sections(addend))
}

fn flashed(image: &[u8]) -> Slots<StrictFlash> {
    Slots::open(StrictFlash::holding(image)).unwrap()
}

fn restart(slots: Slots<StrictFlash>) -> Slots<StrictFlash> {
    Slots::open(slots.release().restarted(None)).unwrap()
}

fn send(slots: &mut Slots<StrictFlash>, image: &[u8]) -> Result<(), SlotError> {
    let (start, rest) = image.split_at(Header::SIZE + 1);
    slots.begin(start)?;
    rest.chunks(97).try_for_each(|piece| slots.append(piece))
}

fn update(slots: &mut Slots<StrictFlash>, image: &[u8]) -> Result<(), SlotError> {
    send(slots, image)?;
    slots.commit(KERNELS, &mut Aligned([0; ARENA]).0)
}

fn roll_back(slots: &mut Slots<StrictFlash>) -> Result<(), SlotError> {
    slots.roll_back(KERNELS, &mut Aligned([0; ARENA]).0)
}

/// What the current model adds, once its image has been checked afresh.
fn running(slots: &Slots<StrictFlash>) -> Option<u8> {
    let image = Image::open(slots.current().ok()?.bytes()).unwrap();
    let (model, mut arena) = (Model::open(&image, KERNELS).unwrap(), Aligned([0; ARENA]));
    let mut runner = model.runner(&mut arena.0).unwrap();
    runner.run().unwrap();
    Some(runner.output::<u8>(0).unwrap()[0])
}

/// Blank flash and a flashed image, each after up to three updates.
fn histories() -> Vec<StrictFlash> {
    let mut histories = Vec::new();
    for mut slots in [flashed(&[]), flashed(&adding(1))] {
        for addend in 2..6 {
            let flash = slots.release().restarted(None);
            histories.push(flash.clone());
            slots = Slots::open(flash).unwrap();
            update(&mut slots, &adding(addend)).unwrap();
        }
    }
    histories
}

/// Makes every erase and write of `change` fail in every way. Gives the number of failures.
fn fail_everywhere(
    flash: &StrictFlash,
    change: impl Fn(&mut Slots<StrictFlash>) -> Result<(), SlotError>,
) -> usize {
    let (mut slots, next) = (Slots::open(flash.clone()).unwrap(), adding(50));
    let old = running(&slots);
    change(&mut slots).unwrap();
    let (new, operations) = (running(&slots), slots.release().operations);
    assert_ne!(old, new);

    let counts = || (0..=24).chain([63, 64, PAGE - 1, PAGE]);
    let tears = counts().map(Tear::Front).chain(counts().map(Tear::Back));
    let tears: Vec<_> = tears.chain([0x01, 0x55, 0x80, 0xFE].map(Tear::Bits)).collect();
    let mut failures = 0;
    for (after, &tear) in (0..operations).flat_map(|at| tears.iter().map(move |tear| (at, tear))) {
        for cuts_power in [true, false] {
            let failure = Failure { after, tear, cuts_power };
            let mut slots = Slots::open(flash.restarted(Some(failure))).unwrap();
            let claimed = if change(&mut slots).is_ok() { new } else { old };
            assert_eq!(running(&slots), claimed, "{failure:?}");

            let mut slots = restart(slots);
            let may_have_switched = cuts_power && after == operations - 1;
            let found = running(&slots);
            assert!(found == claimed || may_have_switched && found == new, "{failure:?}");
            update(&mut slots, &next).unwrap();
            let mut slots = restart(slots);
            assert_eq!(running(&slots), Some(50), "{failure:?}");
            assert_eq!(roll_back(&mut slots).ok().and_then(|()| running(&slots)), found);
            failures += 1;
        }
    }
    failures
}

#[test]
fn an_update_survives_a_failure_of_any_erase_or_write() {
    let image = adding(40);
    let failures = histories().into_iter().map(|it| fail_everywhere(&it, |it| update(it, &image)));
    // Three pages and ten blocks of image and two records, from eight starting points.
    assert_eq!(failures.sum::<usize>(), (3 + 10 + 2 * 2) * 62 * 2 * 8);
}

#[test]
fn so_does_a_rollback() {
    for flash in &histories()[5..] {
        assert_eq!(fail_everywhere(flash, roll_back), 2 * 62 * 2);
    }
}

#[test]
fn rolling_back_twice_returns_to_the_newer_model() {
    let mut slots = flashed(&adding(1));
    assert_eq!(roll_back(&mut slots), Err(SlotError::NoPrevious));
    update(&mut slots, &adding(2)).unwrap();
    for expected in [1, 2] {
        roll_back(&mut slots).unwrap();
        slots = restart(slots);
        assert_eq!(running(&slots), Some(expected));
    }
}

#[test]
fn a_refused_image_never_runs() {
    let (good, mut flipped, mut untested, mut wrong) =
        (adding(9), adding(9), sections(9), sections(9));
    flipped[100] ^= 1;
    wrong[2] = sections(8).remove(2);
    untested.pop();
    let (length, room) = (good.len(), 4 * PAGE);
    let large = assemble(&vec![(SectionTag::TENSORS, vec![0; room])]);
    let cases: [(&[u8], SlotError); 7] = [
        (&flipped, Error::Checksum.into()),
        (&good[..300], Error::Truncated { needed: length, found: 300 }.into()),
        (&[&good[..], &[0]].concat(), SlotError::Excess { length }),
        (&large, SlotError::TooLarge { needed: room + 24, found: room }),
        (&assemble(&wrong), SlotError::SelfTest),
        (&assemble(&untested), Error::Missing(SectionTag::SELF_TEST).into()),
        (&assemble(&untested[1..].to_vec()), Error::Missing(SectionTag::MODEL).into()),
    ];
    for flash in histories() {
        for (image, why) in cases {
            let mut slots = Slots::open(flash.clone()).unwrap();
            let before = running(&slots);
            assert_eq!(update(&mut slots, image), Err(why));
            assert_eq!(slots.append(&[0]), Err(SlotError::NotBegun));
            let mut slots = restart(slots);
            assert_eq!(running(&slots), before, "{why}");
            assert!(roll_back(&mut slots).is_err() || image == large, "{why}");
        }
    }
}

#[test]
fn a_model_needs_its_kernels_and_its_arena() {
    let mut slots = flashed(&[]);
    let absent = Error::KernelAbsent { layer: 0, kernel: TABLE_8.id() };
    for (kernels, why) in
        [(&[][..], absent), (KERNELS, Error::ArenaTooSmall { needed: 16, found: 0 })]
    {
        send(&mut slots, &adding(1)).unwrap();
        assert_eq!(slots.commit(kernels, &mut []), Err(why.into()));
    }
    send(&mut slots, &assemble(&vec![(SectionTag::TENSORS, vec![0])])).unwrap();
    assert_eq!(slots.commit(&[], &mut []), Ok(()));
}

#[test]
fn an_image_that_a_flasher_wrote_wins_over_all_updates() {
    let image = adding(77);
    for mut flash in histories() {
        flash.bytes.0[..image.len()].copy_from_slice(&image);
        let mut slots = Slots::open(flash).unwrap();
        assert_eq!(
            (running(&slots), roll_back(&mut slots)),
            (Some(77), Err(SlotError::NoPrevious))
        );
        update(&mut slots, &adding(78)).unwrap();
        assert_eq!(running(&restart(slots)), Some(78));
    }
}

#[test]
fn the_previous_image_stands_in_for_one_that_has_decayed() {
    let mut slots = flashed(&adding(1));
    update(&mut slots, &adding(2)).unwrap();
    let mut flash = slots.release();
    flash.bytes.0[BYTES / 2 + 100] ^= 1;
    assert_eq!(running(&Slots::open(flash).unwrap()), Some(1));
}

/// Flash that was put together from `docs/slots.md`, with zlib's CRC and OpenSSL's signatures. It
/// must never change. The second slot's image is current, and the first slot's is the previous one.
const FROZEN: &[u8; BYTES] = include_bytes!("../../tests/frozen-slots.bin");

#[test]
fn frozen_slots_open_and_roll_back() {
    let mut slots = flashed(FROZEN);
    assert!(FROZEN[BYTES / 2..].starts_with(slots.current().unwrap().bytes()));
    slots.roll_back(&[], &mut []).unwrap();
    let slots = restart(slots);
    assert!(FROZEN.starts_with(slots.current().unwrap().bytes()));

    // The sample's generation is the last before they wrap round.
    let start = b"SLOT\xF6\xF0\x2E\xF6\0\0\0\0\xF0\x02\xB1\x00\0\x01";
    assert_eq!(slots.release().mapped()[4 * PAGE..][..64], [&start[..], &[0; 46]].concat());
}

#[test]
fn a_later_release_may_use_the_reserved_bytes() {
    let mut flash = *FROZEN;
    let record = &mut flash[BYTES - PAGE..][..64];
    record[18..].fill(7);
    let crc = image::Crc::of(&record[8..]);
    record[4..8].copy_from_slice(&crc.to_le_bytes());
    assert!(FROZEN[BYTES / 2..].starts_with(flashed(&flash).current().unwrap().bytes()));
}

#[cfg(feature = "signing")]
mod signed {
    use ed25519_dalek::{Signer, SigningKey};

    use super::*;
    use crate::signing::{SECTION_BYTES, message};

    const OURS: [u8; 32] = [1; 32];

    fn signed(addend: u8, secret: [u8; 32], sequence: u64) -> Vec<u8> {
        let (mut sections, mut section) = (sections(addend), sequence.to_le_bytes().to_vec());
        section.resize(SECTION_BYTES, 0);
        sections.push((SectionTag::SIGNATURE, section));
        let mut image = assemble(&sections);
        let signature = SigningKey::from_bytes(&secret).sign(message(&image).unwrap());
        *image.last_chunk_mut().unwrap() = signature.to_bytes();
        Header::seal(&mut image).unwrap();
        image
    }

    fn open(flash: StrictFlash) -> Slots<StrictFlash> {
        let key = PublicKey(SigningKey::from_bytes(&OURS).verifying_key().to_bytes());
        Slots::open_signed(flash, key).unwrap()
    }

    #[test]
    fn only_our_own_unaltered_images_are_taken() {
        let altered = |index: usize| {
            let mut image = signed(2, OURS, 6);
            let index = image.len() - index;
            image[index] ^= 1;
            Header::seal(&mut image).unwrap();
            (image, SignatureError::Mismatch)
        };
        let unsigned = (adding(2), SignatureError::Unsigned);
        let foreign = (signed(2, [2; 32], 6), SignatureError::Mismatch);
        // In the signature, the sequence number and the weights.
        for (image, why) in [unsigned, foreign, altered(1), altered(70), altered(400)] {
            assert_eq!(open(StrictFlash::holding(&image)).current().err(), Some(why.into()));
            let mut slots = open(StrictFlash::holding(&signed(1, OURS, 5)));
            assert_eq!(update(&mut slots, &image), Err(why.into()));
            assert_eq!(running(&open(slots.release())), Some(1));
        }
    }

    #[test]
    fn frozen_signatures_hold() {
        // The public key of RFC 8032's first test.
        let halves = [0xd75a980182b10ab7d54bfed3c964073a_u128, 0x0ee172f3daa62325af021a68f707511a];
        let key = PublicKey(zerocopy::transmute!(halves.map(u128::to_be_bytes)));
        let mut slots = Slots::open_signed(StrictFlash::holding(FROZEN), key).unwrap();
        let older = SlotError::Older { offered: 1, running: 1 << 40 };
        assert_eq!(slots.roll_back(&[], &mut []), Err(older));
    }

    #[test]
    fn the_sequence_number_never_falls() {
        let mut slots = open(StrictFlash::holding(&signed(1, OURS, 5)));
        update(&mut slots, &signed(2, OURS, 6)).unwrap();
        let older = Err(SlotError::Older { offered: 5, running: 6 });
        assert_eq!(roll_back(&mut slots), older);
        assert_eq!(update(&mut slots, &signed(3, OURS, 5)), older);
        let mut slots = open(slots.release());
        assert_eq!(running(&slots), Some(2));
        update(&mut slots, &signed(1, OURS, 6)).unwrap();
        assert_eq!(running(&slots), Some(1));
    }
}
