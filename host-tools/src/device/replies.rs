//! What comes from a device in pages.

use std::time::Duration;

use tazzina::link::{Reply, Request, records};
use tazzina::tensor::{DType, Shape};

use super::link::{Link, TIMEOUT, unexpected};
use crate::Result;
use crate::base::tensor::Tensor;

pub fn read_outputs(link: &mut Link, forms: &[(DType, Shape)]) -> Result<Vec<Tensor>> {
    let ports = forms.iter().enumerate();
    ports.map(|(index, &(dtype, shape))| read_output(link, index, dtype, shape)).collect()
}

fn read_output(link: &mut Link, output: usize, dtype: DType, shape: Shape) -> Result<Tensor> {
    let mut bytes = Vec::new();
    while bytes.len() < shape.elements() * dtype.size() {
        let request = Request::ReadOutput { output, offset: bytes.len() };
        bytes.extend(page::<u8>(link, request, TIMEOUT)?);
    }
    Tensor::from_bytes(dtype, shape, &bytes)
}

/// The records that answer a request. There is at least one.
pub fn page<T>(link: &mut Link, request: Request<'_>, timeout: Duration) -> Result<Vec<T>>
where
    T: serde::de::DeserializeOwned,
{
    let Reply::Data(bytes) = link.ask(request, timeout)? else { return Err(unexpected()) };
    Some(Vec::from_iter(records(bytes))).filter(|found| !found.is_empty()).ok_or_else(unexpected)
}
