//! A net that is described in code. The expected shapes follow Caffe's formulas.

use tazzina::net::{
    BatchNorm, Concat, Convolution, Filler, InnerProduct, Input, Interp, Kind, Layer, LayerError,
    Net, PoolMethod, Pooling, Relu, Upsample,
};

const LAYERS: usize = 10;
const FILTERS: [f32; 4 * 3 * 5] = [0.25; 60];

/// Gives the number of layers that were checked.
pub fn check_all() -> usize {
    let net = described();
    shapes_are_inferred(&net);
    it_survives_postcard(&net);
    a_wrong_layer_changes_nothing(&net);
    net.layers().len()
}

fn described() -> Net<'static, LAYERS> {
    let conv = Convolution::new(4, (3, 5)).pad((1, 0)).weight_filler(Filler::Msra);
    let deconv = Kind::Deconvolution(Convolution::new(2, 4).stride(2).pad(1).group(2));
    let mut net = Net::new("branches");
    for layer in [
        Layer::new("data", Input::new(&[1, 1, 12, 14])),
        Layer::new("conv", conv).bottoms(["data"]).blobs([&FILTERS, &[1.0, 2.0, 3.0, 4.0]]),
        Layer::new("norm", BatchNorm::new().eps(1e-3)).bottoms(["conv"]).tops(["conv"]),
        Layer::new("relu", Relu::new()).bottoms(["conv"]).tops(["conv"]),
        Layer::new("pool", Pooling::new(PoolMethod::Max, 3).stride(2)).bottoms(["conv"]),
        Layer::new("deconv", deconv).bottoms(["pool"]),
        Layer::new("up", Upsample::new().scale(2)).bottoms(["pool"]),
        Layer::new("join", Concat::new()).bottoms(["deconv", "up"]),
        Layer::new("small", Interp::new().shrink_factor(3)).bottoms(["join"]),
        Layer::new("scores", InnerProduct::new(7)).bottoms(["small"]),
    ] {
        net.add(layer).unwrap();
    }
    net
}

fn shapes_are_inferred(net: &Net<LAYERS>) {
    for (top, shape) in [
        ("conv", &[1, 4, 12, 10][..]),
        ("pool", &[1, 4, 6, 5]),
        ("deconv", &[1, 2, 12, 10]),
        ("join", &[1, 6, 12, 10]),
        ("small", &[1, 6, 4, 4]),
        ("scores", &[1, 7]),
    ] {
        assert_eq!(net.shape(top).as_deref(), Some(shape), "{top}");
    }
}

fn it_survives_postcard(net: &Net<LAYERS>) {
    let mut buffer = [0; 1024];
    let bytes = postcard::to_slice(net, &mut buffer).unwrap();
    let decoded: Net<LAYERS> = postcard::from_bytes(bytes).unwrap();
    assert!(decoded == *net);
    assert!(decoded.layers()[1].blobs[0].iter().eq(FILTERS));
    drop(decoded);
    assert!(postcard::from_bytes::<Net<4>>(bytes).is_err());

    for length in 0..bytes.len() {
        assert!(postcard::from_bytes::<Net<LAYERS>>(&bytes[..length]).is_err());
    }
    // Decoding checks the wiring again.
    let bottom = bytes.windows(4).rposition(|name| name == b"data").unwrap();
    bytes[bottom] = b'D';
    assert!(postcard::from_bytes::<Net<LAYERS>>(bytes).is_err());
}

fn a_wrong_layer_changes_nothing(net: &Net<LAYERS>) {
    let relu = || Layer::new("extra", Relu::new());
    let linear = Layer::new("extra", InnerProduct::new(2).bias_term(false)).bottoms(["scores"]);
    for (layer, problem) in [
        (relu().bottoms(["scores"]), LayerError::Full { capacity: LAYERS }),
        (relu().bottoms(["score"]), LayerError::UnknownBottom { index: 0 }),
        (relu().bottoms(["scores"]).tops(["pool"]), LayerError::RepeatedTop { index: 0 }),
        (linear.blobs([&FILTERS]), LayerError::Blob { index: 0, expected: 14, found: 60 }),
    ] {
        let mut tried = net.clone();
        let error = tried.add(layer).err().unwrap();
        assert_eq!((error.layer, error.problem), (LAYERS, problem));
        assert!(tried == *net);
    }
    let huge = Layer::new("huge", Input::new(&[u32::MAX; 3]));
    assert!(Net::<1>::new("huge").add(huge).is_err());
}
